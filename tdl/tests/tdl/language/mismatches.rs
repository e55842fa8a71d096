//! Input from which llvm-tblgen makes other records than lexical scoping would. Each case is an error.

use super::{check, run};

#[test]
fn a_loop_variable_may_not_shadow_a_field_that_a_parent_reads() {
    check(
        "class Base<int n> { int index = n; int Copy = index; }
         class Unread { int index = 7; }
         multiclass M { def _m : Base<7>; }
         foreach index = [1] in def A : Base<7>;         //=> error: loop variable `index` has the name of a field
         foreach index = [1] in defm B : M;              //=> error: loop variable `index` has the name of a field
         foreach index = [1] in def Equal : Base<1>;     //=> Equal.Copy = 1
         foreach index = [1] in def C : Unread;          //=> C.index = 7",
    );
}

#[test]
fn an_operator_may_not_capture_a_name_in_an_argument() {
    check(
        "class Add<list<int> l, int n> { list<int> Sums = !foreach(i, l, !add(i, n)); }
         class Field { int i = 100; }
         multiclass Inner<list<int> l, int n> { def _a : Add<l, n>; }
         multiclass Outer<list<int> l, int n> : Inner<l, n>;
         foreach i = [100] in def A : Add<[1, 2], i>;        //=> error: whose variable is also `i`
         foreach i = [100] in defm B : Outer<[1, 2], i>;     //=> error: whose variable is also `i`
         def C : Field, Add<[1, 2], i>;                      //=> error: whose variable is also `i`
         foreach i = [100] in def D : Add<[i], 1>;           //=> D.Sums = [101]
         foreach j = [100] in def E : Add<[1, 2], j>;        //=> E.Sums = [101, 102]
         foreach i = [100] in {
           defvar copy = i;
           def F { list<int> l = !foreach(i, [1], copy); }   //=> error: whose variable is also `i`
         }",
    );
}

#[test]
fn an_inner_loop_may_not_capture_the_variable_of_an_outer_one() {
    check(
        "multiclass Open<int n> { foreach i = !range(n) in def _ # i; }
         multiclass Constant<int n> { foreach i = [0] in def _ # i { int x = n; } }
         foreach i = [1] in defm A # i : Open<2>;       //=> error: whose variable is also `i`
         foreach i = [1] in defm B # i : Constant<i>;   //=> B1_0.x = 1
         foreach i = [1] in {
           defvar outer = i;
           foreach i = [2] in def C # outer # i;        //=> error: whose variable is also `i`
         }",
    );
}

#[test]
fn a_branch_may_not_invalidate_the_condition_for_else() {
    check(
        r#"class D;
           if !not(!exists<D>("A")) then def A : D; else def B : D;   //=> error: make this condition false
           if !not(!exists<D>("C")) then def C : D;
           if !exists<D>("E") then def F : D; else def E : D { int x = 1; }   //=> E.x = 1"#,
    );
}

#[test]
fn an_anonymous_defm_may_not_repeat_a_name() {
    check(
        "multiclass Named { def _a; }   //=> error: the same name more than once
         multiclass Numbered<int n> { def _ # n; def; }
         foreach i = 0...1 in defm : Named;
         foreach i = 0...1 in defm : Numbered<i>;",
    );
}

#[test]
fn a_regular_expression_may_not_escape_a_letter() {
    check(r#"def A { bit b = !match("1", "\\d"); }   //=> error: `\d` is not part of extended regular expressions"#);
}

#[test]
fn demoted_mismatches_leave_complete_records() {
    let mut evaluation = run("multiclass M { def a; } foreach i = 0...2 in defm : M;
         class Base { int index = 7; int Copy = index; } foreach index = [1] in def X : Base;");
    assert!(evaluation.has_errors());
    evaluation.demote_mismatch_errors();
    assert!(!evaluation.has_errors());
    assert_eq!((evaluation.records.len(), evaluation.records.def("X").unwrap().get_int("Copy")), (4, Some(7)));
}

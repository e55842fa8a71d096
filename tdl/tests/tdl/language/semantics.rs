//! The corners of evaluation: when a value is bound, and what stays open.

use super::{check, run};

#[test]
fn only_the_chosen_arm_is_evaluated() {
    check(
        "class Share<int n> {
           bit Idle = !eq(n, 0);
           int ByArgument = !cond(!eq(n, 0) : 0, true : !div(64, n));
           int ByField = !if(Idle, 0, !div(64, n));
         }
         def A : Share<0>;                                      //=> A.ByArgument = 0
         def B { int x = Share<0>.ByField; }                    //=> B.x = 0
         def C { int x = !if(false, !div(1, 0), 2); }           //=> C.x = 2
         def D { bit On = 1; int x = !if(On, !div(1, 0), 2); }  //=> error: division by zero",
    );
}

#[test]
fn a_field_can_guard_a_recursion() {
    check(
        "class Sum<int k> { bit Done = !eq(k, 0); int Total = !if(Done, 0, !add(k, Sum<!sub(k, 1)>.Total)); }
         def Called { int x = Sum<100>.Total; }   //=> Called.x = 5050
         def Derived : Sum<4>;                    //=> Derived.Total = 10
         def Base : Sum<0>;                       //=> Base.Total = 0",
    );
}

#[test]
fn cond_converts_a_field() {
    check(
        "class P<bit wide> { int Lanes = 5; bits<4> H = 0; let H{3...1} = !cond(wide : Lanes, true : 0b001); }
         def A : P<true>;   //=> A.H = { 1, 0, 1, 0 }",
    );
}

#[test]
fn unset_bits_stay_references() {
    check(
        "class E<bit has> {
           bits<2> rd; bit flag; bits<2> half = { rd{0}, ? };
           bits<2> Chosen = !if(has, rd, 0b11);
           bits<5> Inst = { flag, half, rd };
         }
         def A : E<1>;                          //=> A.Inst = { flag, rd{0}, half{0}, rd{1}, rd{0} }
         def B : E<1> { let rd{1} = 1; }        //=> B.Chosen = { 1, rd{0} }
         multiclass M<bit has> { def _m : E<has>; }
         defm C : M<1>;                         //=> C_m.Chosen = { rd{1}, rd{0} }
         def D { int u; field int x = !add(u, 1, 2); }            //=> D.x = !add(u, 3)
         def F { bits<3> b = 0b100; let b{0} = b{2}; }            //=> F.b = { 1, 0, 1 }",
    );
}

#[test]
fn a_defm_decides_its_conditions_before_it_defines() {
    check(
        r#"class I;
           multiclass M {
             def _a : I;
             def _b { bit Seen = !exists<I>(NAME # "_a"); }
             if !exists<I>(NAME # "_a") then def _c { int x = 1; } else def _c { int x = 2; }
           }
           defm X : M;   //=> X_b.Seen = 1
           //=> X_c.x = 2
           foreach i = 0...1 in {
             def Y # i : I;
             if !exists<I>("Y" # i) then def Z # i { int x = i; }   //=> Z1.x = 1
           }"#,
    );
}

#[test]
fn names_of_records() {
    check(
        r#"class N { string Name = NAME; }
           multiclass Inner { def _i : N; def pre_ # NAME : N; }
           multiclass Outer : Inner { defm _o : Inner; defm "" : Inner2; }   //=> error: no multiclass `Inner2`
           multiclass Good : Inner { defm _o : Inner; }
           defm A : Good;                         //=> A_o_i.Name = "A_o_i"
           //=> pre_A_o.Name = "pre_A_o"
           class Link<N next> { N Next = next; }
           def Loop : N, Link<Loop>;              //=> Loop.Next = Loop
           def 8bit : N;                          //=> 8bit.Name = "8bit""#,
    );
}

#[test]
fn scopes() {
    check(
        "class Sized { int Size = 64; }
         foreach Size = [2] in def A : Sized { int x = Size; }    //=> A.x = 2
         multiclass M<int Size> { def _m : Sized { int x = Size; } }
         defm B : M<3>;                                           //=> B_m.x = 64
         defvar v = 1;
         let Size = 5 in { defvar v = 2; def C : Sized { int x = v; } }   //=> C.x = 2
         def D { int x = v; }                                     //=> D.x = 1",
    );
}

#[test]
fn let_append_and_prepend_extend_the_current_value() {
    check(
        r#"def op;
           class Unit<list<int> ports> { list<int> Ports = ports; string Label = "core"; dag Operands = (op 1); int append = 0; }
           class Wide<int n> : Unit<[1]> { let append Ports = [n]; let prepend Label = "wide-"; let append Operands = (op 2); }
           let append Ports = [3], prepend Ports = [0] in def A : Wide<2>;   //=> A.Ports = [0, 1, 2, 3]
           //=> A.Label = "wide-core"
           //=> A.Operands = (op 1, 2)
           def B : Unit<?> { let prepend Ports = [5]; let append = 1; }      //=> B.Ports = [5]
           multiclass M<list<int> ports> { def _m : Unit<ports>; }
           let append Ports = [9] in { defm C : M<?>; defm D : M<[8]>; }     //=> C_m.Ports = [9]
           //=> D_m.Ports = [8, 9]
           def E : Unit<[]> { let append append = 1; }                       //=> error: need a list, a string or a DAG
           def F : Unit<[]> { let append Ports = "x"; }                      //=> error: has type `list<int>`
           def G { bits<2> b = 0; let append b{0} = 1; }                     //=> error: cannot take a bit range"#,
    );
}

#[test]
fn an_outer_let_takes_a_bit_range_in_either_bracket() {
    check("class C { bits<4> b = 0; } let b{3...2} = 2, b<0> = 1 in def A : C;   //=> A.b = { 1, 0, 0, 1 }");
}

#[test]
fn sort_is_stable_and_waits_for_its_keys() {
    check(
        r#"class Sorted<list<int> l> { int Sign = 1; list<int> Values = !sort(x, l, !mul(Sign, !div(x, 10))); }
           def A : Sorted<[21, 12, 20, 11]> { let Sign = -1; }             //=> A.Values = [21, 20, 12, 11]
           def B { list<string> l = !sort(x, ["b", "B", "ab"], x); }       //=> B.l = ["B", "ab", "b"]
           def C { list<list<int>> l = !sort(x, [[1]], x); }               //=> error: needs a number or a string
           def D { list<int> l = !sort(x, [1, ?], x); }                    //=> error: cannot be evaluated"#,
    );
}

#[test]
fn switch_evaluates_only_the_chosen_case() {
    check(
        r#"class S<int n> { int x = !switch(n, 0 : -1, 1 : 10, 1 : 20, !div(64, n)); }
           def A : S<0>;                                  //=> A.x = -1
           def B : S<1>;                                  //=> B.x = 10
           def C : S<4>;                                  //=> C.x = 16
           def D { int x = !switch(A, B : 1, A : 2, 3); } //=> D.x = 2
           def E { int x = !switch(1, "a" : 1, 2); }      //=> error: needs a `int` here
           def F { int x = !switch(1, 1 : 1, 2 : 2); }    //=> error: expected the form"#,
    );
}

#[test]
fn older_spellings_of_the_dag_operators_need_older_headers() {
    check("class LLVMMatchType; def a; def b; def X { dag d = !setop((a 1), !getop((b))); }   //=> X.d = (b 1)");
    check("def a; def X { dag d = !setop((a 1), a); }   //=> error: there is no operator `!setop`");
}

#[test]
fn isa_tests_convertibility() {
    check("def A { list<int> l = [!isa<int>(0b11), !isa<bits<4>>(3), !isa<string>(3)]; }   //=> A.l = [1, 1, 0]");
}

#[test]
fn instances_sees_later_defs_and_optional_characters() {
    check(
        r#"class C; def ab : C; def a : C; def other;
           def X { list<C> l = !instances<C>("^ab?$"); }     //=> X.l = [a, ab]
           def b : C;
           def Y { list<C> l = !instances<C>("^ab|b"); }     //=> Y.l = [ab, b]"#,
    );
}

#[test]
fn an_anonymous_name_is_one_string_however_it_is_made() {
    check(
        r#"class C { int x = 1; }
           defvar early = "anonymous_1";
           def : C; def : C { let x = 2; }
           def A { list<int> l = [!cast<C>("anonymous_" # 0).x, !cast<C>(early).x, !exists<C>("anonymous_00")]; }
           //=> A.l = [1, 2, 0]"#,
    );
}

#[test]
fn the_arguments_to_a_parent_multiclass_follow_the_llvm_release() {
    let description = "multiclass Base<bits<5> op> { def _b { bit None = !eq(op, -1); } }
         multiclass Derived : Base<-1>;
         defm A : Derived;";
    for (headers, expected, warning_count) in
        [("", 0, 1), ("class LLVMMatchType;", 1, 0), ("class LLVMMatchType; class LLVMDependentType;", 0, 0)]
    {
        let evaluation = run(format!("{headers}{description}"));
        assert_eq!(evaluation.records.def("A_b").unwrap().get_int("None"), Some(expected), "{headers}");
        assert_eq!(evaluation.diagnostics.len(), warning_count, "{headers}");
    }
    let evaluation =
        run(r#"multiclass Base<int n> { def _b { string s = "b" # n; } } multiclass D : Base<"x">; defm A : D;"#);
    assert_eq!(
        evaluation.diagnostics.iter().map(|d| (d.is_error(), d.code)).collect::<Vec<_>>(),
        [(false, Some("multiclass-argument-type"))]
    );
}

#[test]
fn an_index_out_of_range_matters_only_where_it_is_needed() {
    check(
        "class Pick<list<int> l> { int Third = l[2]; int Size = !size(l); }   //=> error: index 2 lies outside a list of length 1
         def A { int x = Pick<[]>.Size; }     //=> A.x = 0
         def B { int x = Pick<[1]>.Third; }",
    );
}

#[test]
fn integers_keep_all_their_bits() {
    check(
        "def A {
           int low = -9223372036854775808;        //=> A.low = -9223372036854775808
           int all = 0xFFFFFFFFFFFFFFFF;          //=> A.all = -1
           int wide = !shl(0x7ABCDEF1, 30);       //=> A.wide = 2211047223729324032
           bits<66> b = -1;
           int top = b{65...62};                  //=> A.top = 3
           int over = 18446744073709551616;       //=> error: does not fit in 64 bits
         }",
    );
}

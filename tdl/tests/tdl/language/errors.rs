//! Diagnostics: their whole text, and that one mistake gives one error.

use super::{check, rendered, run};

/// Set `UPDATE_SNAPSHOTS` to accept a change.
#[test]
fn messages_read_as_pinned() {
    let found = rendered(&run(include_str!("errors.tdl")));
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        return std::fs::write(tdl_testing::root().join("tdl/tests/tdl/language/errors.txt"), found).unwrap();
    }
    assert!(found == include_str!("errors.txt"), "{found}");
}

#[test]
fn nothing_follows_from_an_earlier_error() {
    check(
        r#"class A { int x = 1 int y; }            //=> error: expected `;`
           def B : A { let y = 2; int z = x; }
           class C<int n : A;                      //=> error: expected `,` or `>`
           def D : C<1> { let w = 1; }
           def E { int v = D.w; }
           defvar f = nothing;                     //=> error: `nothing` is not defined
           def G { int v = !add(f, 1); }
           defm H : Missing;                       //=> error: no multiclass
           def I { A a = !cast<A>("H_" # "x"); A b = H_y; }
           def Last { int v = 3; }                 //=> Last.v = 3"#,
    );
}

#[test]
fn a_mistake_in_a_class_is_reported_once() {
    check(
        "class A<int n> { int x = !div(n, !sub(n, n)); }   //=> error: division by zero
         foreach i = 1...50 in def : A<i>;",
    );
}

#[test]
fn parsing_resumes_inside_blocks_and_after_a_missing_brace() {
    check(
        "multiclass M {
           def _a : ;                  //=> error: expected a name
           def _b { int x = 1; }
         }
         defm A : M;                   //=> A_b.x = 1
         def B { int x = 2;            //=> error: this `{` has no `}`
         def C { int x = B.x; }        //=> C.x = 2
         foreach i = [1] in {          //=> error: this `{` has no `}`
           def D;",
    );
}

#[test]
fn statements_out_of_place() {
    check(
        "foreach i = [1] in class A;          //=> error: not allowed inside a `foreach`
         multiclass M { defset list<A> s = {} }  //=> error: not allowed inside a multiclass
         class F; class G : F;
         class F : G;                         //=> error: cannot derive from itself
         def H : G, F;                        //=> error: already derives from `F`
         def list;                            //=> error: reserved word
         class I<int x> { int x = x; }        //=> error: assigned to itself
         def J { int a; let a = !add(a, 1); }   //=> error: depends on itself",
    );
}

//! The macro as a user meets it: the API that it generates, its errors, and when Cargo runs it again.

mod hooks;
mod lookups;
mod rebuild;
mod typed_api;

#[test]
fn errors_show_the_description_and_nothing_follows_on() {
    trybuild::TestCases::new().compile_fail("tests/macro/errors/*.rs");
}

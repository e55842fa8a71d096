//! The examples of `docs/language.md`.

use super::{check, rendered, run};

const MANUAL: &str = include_str!("../../../../docs/language.md");

pub fn examples() -> impl Iterator<Item = &'static str> {
    MANUAL.split("```tablegen\n").skip(1).map(|rest| rest.split_once("```").unwrap().0)
}

#[test]
fn examples_have_their_stated_results() {
    assert!(examples().count() > 4);
    examples().for_each(check);
}

#[test]
fn operators_have_their_stated_results() {
    let rows = MANUAL.lines().filter(|line| line.starts_with("| `!")).map(|line| line.split('`').collect::<Vec<_>>());
    let rows: Vec<_> = rows.filter(|cells| cells[2] == " | ").collect();
    assert_eq!(rows.len(), 58);
    for cells in rows {
        let evaluation =
            run(format!("class C; def a : C; def b : C; def op; defvar v = {}; def X {{ dag d = (op v); }}", cells[1]));
        let result = evaluation
            .records
            .def("X")
            .and_then(|record| record.dag("d").ok())
            .map(|dag| dag.argument(0).0.to_string());
        assert_eq!(result.as_deref(), Some(cells[3]), "{}\n{}", cells[1], rendered(&evaluation));
    }
}

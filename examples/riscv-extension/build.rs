//! Generates the tables, with the shipped descriptions on the include path.

fn main() -> Result<(), tdl::BuildError> {
    tdl::Build::new("extension.tdl").include(tdl_defs::FOLDER).generate()
}

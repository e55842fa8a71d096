#![deny(warnings)]

tdl_macros::target!("name_clash.tdl", warn_only);

fn main() {
    let _ = [opcodes::ADDRI, opcodes::ADDRI_2];
}

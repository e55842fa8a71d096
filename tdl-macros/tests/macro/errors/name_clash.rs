tdl_macros::target!("name_clash.tdl");

fn main() {}

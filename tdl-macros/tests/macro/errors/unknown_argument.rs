tdl_macros::target!("name_clash.tdl", quiet);

fn main() {}

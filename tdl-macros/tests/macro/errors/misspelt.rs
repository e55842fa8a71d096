mod isa {
    tdl_macros::target!("misspelt.tdl");
}

use isa::registers::R0;

fn main() {
    isa::TARGET.register(R0);
}

//! Compiles an expression of `x` to a RISC-V executable that prints its value.
//!
//! ```sh
//! cargo run -p jit -- 'square = x * x; square < 100 ? square : square % 7' program
//! chmod +x program && qemu-riscv64 program 12
//! ```

mod allocate;
mod language;
mod link;
mod select;

use std::error::Error;

use tdl_defs::riscv::TARGET;

fn compile(text: &str) -> Result<Vec<u8>, Box<dyn Error>> {
    let subtarget = TARGET.subtarget("rv64g", "")?;
    let program = language::parse(text)?;
    let selected = select::select(&program, &subtarget)?;
    let function = allocate::allocate(selected, program.result, &subtarget)?;
    link::executable(&function, &subtarget)
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [text, path] = arguments.as_slice() else { return Err("usage: jit EXPRESSION OUTPUT".into()) };
    Ok(std::fs::write(path, compile(text)?)?)
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::process::Command;
    use std::{env, fs, process};

    #[test]
    fn programs_print_their_values_under_qemu() {
        let Some(qemu) = tdl_testing::tool("qemu-riscv64") else { return };
        let path = env::temp_dir().join(format!("jit-test-{}", process::id()));
        let run = |text: &str, x: i64| {
            fs::write(&path, super::compile(text).unwrap()).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
            let output = Command::new(&qemu).arg(&path).arg(x.to_string()).output().unwrap();
            String::from_utf8(output.stdout).unwrap().trim().parse::<i64>().unwrap()
        };
        let choice = "square = x * x; square < 100 ? square : square % 7";
        assert_eq!([run("x", 5), run(choice, 9), run(choice, 12)], [5, 81, 4]);
        assert_eq!(run("-(x << 3) / 5 - 81985529216486895 + (x == 7)", 7), -(7 << 3) / 5 - 81985529216486895 + 1);

        // More values are live at once than there are registers.
        let definitions: String = (1..=40).map(|n| format!("v{n} = x * {n}; ")).collect();
        let sum = (1..=40).map(|n| format!("v{n}")).collect::<Vec<_>>().join(" + ");
        assert_eq!(run(&format!("{definitions}{sum}"), 3), 3 * 820);
        fs::remove_file(path).unwrap();
    }
}

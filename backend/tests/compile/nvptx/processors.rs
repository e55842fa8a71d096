//! Each processor either compiles an operation to PTX that ptxas accepts for it, or refuses it by name.

use tdl_backend::Options;
use tdl_defs::nvptx::TARGET;
use tdl_runtime::{Operation, TypeKind, ValueType};

use super::objections;

/// Each processor that brings instructions, with its first version of PTX. The last has everything.
const PROCESSORS: [(&str, &str); 9] = [
    ("sm_20", ""),
    ("sm_32", ""),
    ("sm_53", ""),
    ("sm_60", ""),
    ("sm_70", ""),
    ("sm_75", ""),
    ("sm_80", ""),
    ("sm_90", ""),
    ("sm_90a", "+ptx88"),
];

/// A function body that gives `%result`, with the declaration that it needs.
struct Probe {
    result: String,
    parameters: Vec<String>,
    instruction: String,
    declaration: String,
}

impl Probe {
    fn function(&self, number: usize) -> String {
        let Self { result, instruction, .. } = self;
        let parameters: Vec<_> =
            self.parameters.iter().enumerate().map(|(index, ty)| format!("{ty} %a{index}")).collect();
        let body = if result == "void" {
            format!("{instruction}\nret void")
        } else {
            format!("%r = {instruction}\nret {result} %r")
        };
        format!("define {result} @f{number}({}) {{\n{body}\n}}\n", parameters.join(", "))
    }
}

fn spelled(ty: ValueType) -> String {
    match ty.kind() {
        _ if ty.is_vector() => format!("<{} x {}>", ty.lanes(), spelled(ty.element())),
        TypeKind::BrainFloat => "bfloat".into(),
        TypeKind::Float => ["half", "float", "double"][ty.bits() as usize / 32].into(),
        _ => ty.to_string(),
    }
}

fn call(flags: &str, name: &str, result: String, parameters: Vec<String>) -> Probe {
    let is_constant = |index: usize| match parameters[index].as_str() {
        "i1" => name.contains(".flo.") || name.contains(".idp2a."),
        _ => ["wait.group", "setmaxnreg", "pm.event"].iter().any(|part| name.contains(part)),
    };
    let argument = |index| match parameters.get(index).filter(|_| is_constant(index)).map(String::as_str) {
        Some("i1") => "true".into(),
        Some(_) => "24".into(),
        None => format!("%a{index}"),
    };
    let arguments: Vec<_> =
        parameters.iter().enumerate().map(|(index, ty)| format!("{ty} {}", argument(index))).collect();
    let instruction = format!("call {flags} {result} @{name}({})", arguments.join(", "));
    Probe {
        declaration: format!("declare {result} @{name}({})\n", parameters.join(", ")),
        result,
        parameters,
        instruction,
    }
}

/// Gives the probes that no processor compiles.
fn sweep(probes: &[Probe], attributes: &str) -> Vec<String> {
    let mut is_compiled = vec![false; probes.len()];
    for (processor, features) in PROCESSORS {
        let mut options = Options::new("nvptx64-nvidia-cuda", processor);
        (options.features, options.verify) = (features.into(), true);
        let mut module = String::new();
        for (number, probe) in probes.iter().enumerate() {
            let source =
                probe.declaration.clone() + &probe.function(number).replacen(") {", &format!(") {attributes} {{"), 1);
            match tdl_backend::compile(&source, &options) {
                Ok(_) => (module, is_compiled[number]) = (module + &source, true),
                Err(error) => assert!(
                    error.message().contains("is not supported"),
                    "{processor}: {}",
                    error.render("probe", &source)
                ),
            }
        }
        if let Some(objections) = objections(&crate::compile(&module, &options)) {
            panic!("{processor}:\n{objections}");
        }
    }
    probes.iter().zip(is_compiled).filter(|probe| !probe.1).map(|probe| probe.0.instruction.clone()).collect()
}

/// A call to each intrinsic without overloads.
fn make_intrinsic_probes() -> Vec<Probe> {
    let operations = (Operation::FIRST_CUSTOM..).map_while(|number| TARGET.operation(Operation(number)));
    let probes = operations.filter(|info| info.name().starts_with("llvm.")).filter_map(|info| {
        let results: Vec<String> = info.results().map(|ty| ty.map(spelled)).collect::<Option<_>>()?;
        let result = match &results[..] {
            [] => "void".into(),
            [one] => one.clone(),
            several => format!("{{{}}}", several.join(", ")),
        };
        Some(call("", info.name(), result, info.parameters().map(|ty| ty.map(spelled)).collect::<Option<_>>()?))
    });
    probes.collect()
}

#[test]
fn every_intrinsic_without_overloads_assembles() {
    let probes = make_intrinsic_probes();
    assert!(probes.len() > 400);
    assert_eq!(sweep(&probes, ""), [""; 0]);
}

#[test]
fn an_intrinsic_flushes_only_if_its_name_says_so() {
    let options = super::make_options("sm_90a", "+ptx88");
    let has_floats = |probe: &&Probe| ["half", "float", "double"].iter().any(|ty| probe.declaration.contains(ty));
    // `sqrt.f` follows the mode, and `shfl` without `.sync` needs an earlier processor.
    let is_covered = |probe: &&Probe| !probe.instruction.contains(".sqrt.f(") && !probe.instruction.contains(".shfl.");
    for probe in make_intrinsic_probes().iter().filter(has_floats).filter(is_covered) {
        let [ieee, flushing] = [") {", ") \"denormal-fp-math\"=\"preserve-sign\" {"].map(|attributes| {
            crate::compile(&(probe.declaration.clone() + &probe.function(0).replacen(") {", attributes, 1)), &options)
        });
        assert_eq!(ieee, flushing);
        assert_eq!(ieee.contains(".ftz"), probe.instruction.contains(".ftz"), "{ieee}");
    }
}

#[test]
fn every_floating_point_operation_assembles() {
    let scalars = [ValueType::F16, ValueType::BF16, ValueType::F32, ValueType::F64];
    let plain = |result: &str, parameters: &[&str], instruction: String| Probe {
        result: result.into(),
        parameters: parameters.iter().map(|&ty| ty.into()).collect(),
        instruction,
        declaration: String::new(),
    };
    let mut probes = Vec::new();
    for ty in scalars.into_iter().chain([ValueType::F16.vector(2), ValueType::BF16.vector(2)]) {
        let name = &spelled(ty);
        for operator in ["fadd", "fsub contract", "fmul", "fdiv", "fdiv afn"] {
            probes.push(plain(name, &[name, name], format!("{operator} {name} %a0, %a1")));
        }
        probes.push(plain(name, &[name], format!("fneg {name} %a0")));
        probes.push(plain(
            &spelled(ty.with_element(ValueType::I1)),
            &[name, name],
            format!("fcmp ult {name} %a0, %a1"),
        ));
        for (count, intrinsics) in [(1, "fabs sqrt floor round"), (2, "minnum maximum copysign"), (3, "fma")] {
            let probe =
                |intrinsic| call("", &format!("llvm.{intrinsic}.{ty}"), name.clone(), vec![name.clone(); count]);
            probes.extend(intrinsics.split(' ').map(probe));
        }
        for other in scalars.map(|other| ty.with_element(other)).into_iter().filter(|other| other.bits() != ty.bits()) {
            let (operator, other) = (if other.bits() > ty.bits() { "fpext" } else { "fptrunc" }, &spelled(other));
            probes.push(plain(other, &[name], format!("{operator} {name} %a0 to {other}")));
        }
        for integer in [ValueType::I16, ValueType::I64].map(|integer| spelled(ty.with_element(integer))) {
            probes.push(plain(&integer, &[name], format!("fptosi {name} %a0 to {integer}")));
            probes.push(plain(name, &[&integer], format!("uitofp {integer} %a0 to {name}")));
        }
    }
    assert_eq!(sweep(&probes, r#""denormal-fp-math-f32"="preserve-sign""#), [""; 0]);
}

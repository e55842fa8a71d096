//! Writes seeded random functions in LLVM IR, over odd integers, halves and vectors, free of undefined behaviour.
//!
//! `@body(ptr %in, ptr %out)` reads [`INPUT`] bytes, and stores every result that it computes within [`OUTPUT`] bytes.

use std::fmt;

use crate::random::Random;

pub const INPUT: usize = 256;
pub const OUTPUT: usize = 8192;

#[derive(Clone, Copy, PartialEq)]
struct Type {
    is_float: bool,
    bits: u32,
    /// Zero for a scalar.
    lanes: u32,
}

const fn integer(bits: u32) -> Type {
    Type { is_float: false, bits, lanes: 0 }
}

impl Type {
    fn element(self) -> Self {
        Self { lanes: 0, ..self }
    }

    fn with_integers(self, bits: u32) -> Self {
        Self { is_float: false, bits, ..self }
    }

    fn size(self) -> u32 {
        self.bits * self.lanes.max(1)
    }

    fn suffix(self) -> String {
        let lanes = if self.lanes > 0 { format!("v{}", self.lanes) } else { String::new() };
        format!("{lanes}{}{}", if self.is_float { 'f' } else { 'i' }, self.bits)
    }

    /// A constant with `lane` in every lane.
    fn splat(self, lane: impl fmt::Display) -> String {
        if self.lanes == 0 { lane.to_string() } else { format!("splat ({} {lane})", self.element()) }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lanes, self.is_float, self.bits) {
            (0, false, bits) => write!(formatter, "i{bits}"),
            (0, true, bits) => formatter.write_str(["half", "float", "double"][bits as usize / 32]),
            (lanes, ..) => write!(formatter, "<{lanes} x {}>", self.element()),
        }
    }
}

/// A function, and for each offset in its output the instruction whose result starts there.
pub struct Program {
    pub text: String,
    pub results: Vec<(usize, String)>,
}

pub fn program(seed: u64) -> Program {
    let mut writer = Writer {
        random: Random(seed),
        lines: Vec::new(),
        values: Vec::new(),
        results: Vec::new(),
        end: 0,
        types: Vec::new(),
        block: "start".into(),
    };
    writer.types = (0..3).map(|_| writer.any_type()).collect();
    (0..24).for_each(|_| writer.statement(2));
    let text = format!(
        "define internal void @body(ptr %in, ptr %out) {{\nstart:\n  %slot = alloca [128 x i8], align 16\n{}\n  ret void\n}}\n",
        writer.lines.join("\n")
    );
    Program { text, results: writer.results }
}

struct Writer {
    random: Random,
    lines: Vec<String>,
    /// The values that dominate the current place.
    values: Vec<(Type, String)>,
    results: Vec<(usize, String)>,
    /// How much of the output is in use.
    end: usize,
    types: Vec<Type>,
    block: String,
}

impl Writer {
    fn any_type(&mut self) -> Type {
        let (is_float, lanes) = (self.random.one_in(3), self.random.pick(&[0, 0, 0, 0, 0, 0, 1, 2, 2, 3, 4, 4, 8]));
        let widths: &[u32] = match (is_float, lanes) {
            (true, _) => &[16, 32, 64],
            (false, 0) => &[1, 3, 7, 8, 8, 13, 16, 16, 24, 32, 32, 33, 48, 64, 64, 65, 100, 128, 128],
            _ => &[1, 7, 8, 8, 16, 16, 32, 64],
        };
        Type { is_float, bits: self.random.pick(widths), lanes }
    }

    fn emit(&mut self, instruction: String) -> String {
        let name = format!("%v{}", self.lines.len());
        self.lines.push(format!("  {name} = {instruction}"));
        name
    }

    fn act(&mut self, instruction: String) {
        self.lines.push(format!("  {instruction}"));
    }

    fn label(&mut self, name: &str) {
        self.block = name.into();
        self.lines.push(format!("{name}:"));
    }

    fn call(&mut self, name: &str, ty: Type, arguments: &[&str]) -> String {
        let arguments: Vec<_> = arguments
            .iter()
            .map(|argument| if argument.starts_with("i1 ") { argument.to_string() } else { format!("{ty} {argument}") })
            .collect();
        self.emit(format!("call {ty} @llvm.{name}.{}({})", ty.suffix(), arguments.join(", ")))
    }

    fn resize(&mut self, value: String, from: Type, to: Type, extension: &str) -> String {
        if from == to {
            value
        } else {
            self.emit(format!("{} {from} {value} to {to}", if to.bits < from.bits { "trunc" } else { extension }))
        }
    }

    /// Machines disagree about the bits of a NaN, so each becomes one and the same.
    fn settle(&mut self, ty: Type, value: String) -> String {
        if !ty.is_float {
            return value;
        }
        let is_nan = self.emit(format!("fcmp uno {ty} {value}, {value}"));
        self.emit(format!(
            "select {} {is_nan}, {ty} {}, {ty} {value}",
            ty.with_integers(1),
            ty.splat("0x7FF8000000000000")
        ))
    }

    fn constant(&mut self, ty: Type) -> String {
        let numbers = ["0.0", "-0.0", "1.0", "-1.0", "0.5", "2.5", "-1.5", "3.0", "1024.0", "0x7FF0000000000000"];
        let mut lane =
            || if ty.is_float { self.random.pick(&numbers).into() } else { self.random.edge(ty.bits).to_string() };
        match ty.lanes {
            0 => lane(),
            lanes => format!(
                "<{}>",
                (0..lanes).map(|_| format!("{} {}", ty.element(), lane())).collect::<Vec<_>>().join(", ")
            ),
        }
    }

    /// An address in `base`, and an alignment that it has.
    fn place(&mut self, base: &str, offset: usize) -> (String, usize) {
        (
            self.emit(format!("getelementptr i8, ptr {base}, i32 {offset}")),
            (1 << (offset | 16).trailing_zeros() >> self.random.pick(&[0, 0, 0, 2])).max(1),
        )
    }

    fn value(&mut self, ty: Type) -> String {
        let known: Vec<_> = self.values.iter().filter(|value| value.0 == ty).map(|value| value.1.clone()).collect();
        if self.random.one_in(6) {
            return self.constant(ty);
        }
        if !known.is_empty() && !self.random.one_in(3) {
            return self.random.pick(&known);
        }
        let offset = self.random.below(INPUT - 64) & !self.random.pick(&[15, 15, 15, 3, 1, 0]);
        let (stored, (address, alignment)) =
            (Type { bits: ty.bits.next_multiple_of(8), ..ty }, self.place("%in", offset));
        let loaded = self.emit(format!("load {stored}, ptr {address}, align {alignment}"));
        let value = self.resize(loaded, stored, ty, "zext");
        self.settle(ty, value)
    }

    fn condition(&mut self, lanes: u32) -> String {
        let ty = Type { lanes, ..self.random.pick(&self.types) };
        let relations = if ty.is_float {
            "oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une"
        } else {
            "eq ne ugt uge ult ule sgt sge slt sle"
        };
        let (relation, left, right) = (self.word(relations), self.value(ty), self.value(ty));
        self.emit(format!("{}cmp {relation} {ty} {left}, {right}", if ty.is_float { 'f' } else { 'i' }))
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        self.random.pick(&words.split(' ').collect::<Vec<_>>())
    }

    /// Reserves bytes of the output.
    fn reserve(&mut self, bytes: usize, what: String) -> usize {
        let offset = self.end.next_multiple_of(self.random.pick(&[16, 16, 4, 1]));
        self.end = offset + bytes;
        assert!(self.end <= OUTPUT);
        self.results.push((offset, what));
        offset
    }

    fn publish(&mut self, ty: Type, value: String) {
        let what = self.lines.iter().rfind(|line| line.contains(&format!("{value} = "))).cloned().unwrap_or_default();
        let value = self.settle(ty, value);
        self.values.push((ty, value.clone()));
        let (stored, extension) = (Type { bits: ty.bits.next_multiple_of(8), ..ty }, self.word("zext sext"));
        let (value, offset) =
            (self.resize(value, ty, stored, extension), self.reserve(stored.size() as usize / 8, what));
        let (address, alignment) = self.place("%out", offset);
        self.act(format!("store {stored} {value}, ptr {address}, align {alignment}"));
    }

    fn statement(&mut self, depth: u32) {
        let ty = self.random.pick(&self.types);
        let (ty, value) = match self.random.below(24) {
            _ if self.end > OUTPUT - 1024 => return,
            0 | 1 if depth > 0 => (ty, self.branch(ty, depth)),
            2 if depth > 0 => (ty, self.repeat(ty, depth)),
            3 => return self.transfer(),
            4 => self.atomic(),
            5..=7 => self.conversion(ty),
            8 => (ty.with_integers(1), self.condition(ty.lanes)),
            9 => (ty, self.choice(ty)),
            10 => (ty, self.through_memory(ty)),
            11..=13 if ty.lanes > 0 => self.lanes(ty),
            _ if ty.is_float => self.float(ty),
            _ => (ty, self.integer(ty)),
        };
        self.publish(ty, value);
    }

    fn choice(&mut self, ty: Type) -> String {
        let lanes = self.random.pick(&[0, ty.lanes]);
        let (condition, left, right) = (self.condition(lanes), self.value(ty), self.value(ty));
        let chosen =
            self.emit(format!("select {} {condition}, {ty} {left}, {ty} {right}", Type { lanes, ..integer(1) }));
        if self.random.one_in(3) { self.emit(format!("freeze {ty} {chosen}")) } else { chosen }
    }

    fn through_memory(&mut self, ty: Type) -> String {
        let (value, alignment) = (self.value(ty), self.random.pick(&[1, 2, 4, 16]));
        self.act(format!("store {ty} {value}, ptr %slot, align {alignment}"));
        self.emit(format!("load {ty}, ptr %slot, align {alignment}"))
    }

    fn integer(&mut self, ty: Type) -> String {
        let (a, b, c) = (self.value(ty), self.value(ty), self.value(ty));
        let operation = self.word(
            "add sub mul and or xor shl lshr ashr udiv urem sdiv srem smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat \
             fshl fshr rotate ctpop ctlz cttz abs bitreverse bswap sadd uadd ssub usub smul umul sshl.sat ushl.sat",
        );
        match operation {
            "add" | "sub" | "mul" | "and" | "or" | "xor" => self.emit(format!("{operation} {ty} {a}, {b}")),
            "shl" | "lshr" | "ashr" | "sshl.sat" | "ushl.sat" => {
                let count =
                    if ty.bits == 1 { ty.splat(0) } else { self.emit(format!("urem {ty} {b}, {}", ty.splat(ty.bits))) };
                if operation.contains('.') {
                    self.call(operation, ty, &[&a, &count])
                } else {
                    self.emit(format!("{operation} {ty} {a}, {count}"))
                }
            }
            "udiv" | "urem" | "sdiv" | "srem" if ty.bits > 2 => {
                let b = if self.random.one_in(2) { self.constant(ty) } else { b };
                let next = self.emit(format!("add {ty} {b}, {}", ty.splat(1)));
                let is_unsafe = self.emit(format!("icmp ult {ty} {next}, {}", ty.splat(2)));
                let divisor =
                    self.emit(format!("select {} {is_unsafe}, {ty} {}, {ty} {b}", ty.with_integers(1), ty.splat(3)));
                self.emit(format!("{operation} {ty} {a}, {divisor}"))
            }
            "sadd" | "uadd" | "ssub" | "usub" | "smul" | "umul" => {
                let (flag, pair) = (ty.with_integers(1), format!("{{ {ty}, {} }}", ty.with_integers(1)));
                let both = self
                    .emit(format!("call {pair} @llvm.{operation}.with.overflow.{}({ty} {a}, {ty} {b})", ty.suffix()));
                let overflows = self.emit(format!("extractvalue {pair} {both}, 1"));
                self.publish(flag, overflows);
                self.emit(format!("extractvalue {pair} {both}, 0"))
            }
            "fshl" | "fshr" => self.call(operation, ty, &[&a, &b, &c]),
            "rotate" => {
                let direction = self.word("fshl fshr");
                self.call(direction, ty, &[&a, &a, &b])
            }
            "ctlz" | "cttz" | "abs" => self.call(operation, ty, &[&a, "i1 false"]),
            "bswap" if ty.bits.is_multiple_of(16) => self.call(operation, ty, &[&a]),
            "bitreverse" => self.call(operation, ty, &[&a]),
            "ctpop" | "bswap" | "udiv" | "urem" | "sdiv" | "srem" => self.call("ctpop", ty, &[&a]),
            _ => self.call(operation, ty, &[&a, &b]),
        }
    }

    fn float(&mut self, ty: Type) -> (Type, String) {
        let (a, b, c) = (self.value(ty), self.value(ty), self.value(ty));
        let operation = self.word(
            "fadd fsub fmul fdiv frem fneg fabs sqrt floor ceil trunc round roundeven copysign \
             minnum maxnum minimum maximum minimumnum maximumnum fma ldexp is.fpclass",
        );
        let value = match operation {
            "fadd" | "fsub" | "fmul" | "fdiv" | "frem" => self.emit(format!("{operation} {ty} {a}, {b}")),
            "fneg" => self.emit(format!("fneg {ty} {a}")),
            "copysign" | "minimum" | "maximum" | "minimumnum" | "maximumnum" => self.call(operation, ty, &[&a, &b]),
            "minnum" | "maxnum" => {
                let either_zero = self.call(operation, ty, &[&a, &b]);
                self.emit(format!("fadd {ty} {either_zero}, zeroinitializer"))
            }
            "fma" => self.call(operation, ty, &[&a, &b, &c]),
            "ldexp" => {
                let (narrow, word) = (ty.with_integers(ty.bits / 8 + 4), ty.with_integers(32));
                let exponent = self.value(narrow);
                let exponent = self.resize(exponent, narrow, word, "sext");
                self.emit(format!(
                    "call {ty} @llvm.ldexp.{}.{}({ty} {a}, {word} {exponent})",
                    ty.suffix(),
                    word.suffix()
                ))
            }
            "is.fpclass" => {
                let (flag, mask) = (ty.with_integers(1), self.random.below(1024));
                return (
                    flag,
                    self.emit(format!("call {flag} @llvm.is.fpclass.{}({ty} {a}, i32 {mask})", ty.suffix())),
                );
            }
            _ => self.call(operation, ty, &[&a]),
        };
        (ty, value)
    }

    fn conversion(&mut self, from: Type) -> (Type, String) {
        let (value, other) =
            (self.value(from), if self.random.one_in(2) { self.any_type() } else { self.random.pick(&self.types) });
        if from.size().is_multiple_of(other.bits)
            && from.size() <= 8 * other.bits
            && other != from
            && self.random.one_in(2)
        {
            let to = Type { lanes: Some(from.size() / other.bits).filter(|&lanes| lanes > 1).unwrap_or(0), ..other };
            return (to, self.emit(format!("bitcast {from} {value} to {to}")));
        }
        let (to, sign) = (
            Type { lanes: from.lanes, bits: if from.lanes > 0 { other.bits.min(64) } else { other.bits }, ..other },
            self.word("s u"),
        );
        let converted = match (from.is_float, to.is_float) {
            (false, false) => self.resize(value, from, to, if sign == "s" { "sext" } else { "zext" }),
            (false, true) => self.emit(format!("{sign}itofp {from} {value} to {to}")),
            (true, false) => {
                self.emit(format!("call {to} @llvm.fpto{sign}i.sat.{}.{}({from} {value})", to.suffix(), from.suffix()))
            }
            _ if from == to => value,
            _ => self.emit(format!("{} {from} {value} to {to}", if to.bits > from.bits { "fpext" } else { "fptrunc" })),
        };
        (to, converted)
    }

    fn lanes(&mut self, ty: Type) -> (Type, String) {
        let (vector, element, index) = (self.value(ty), ty.element(), self.value(integer(32)));
        let index = self.emit(format!("urem i32 {index}, {}", ty.lanes));
        match self.random.below(4) {
            0 if !ty.is_float => {
                let operation = self.word("add mul and or xor smin smax umin umax");
                (
                    element,
                    self.emit(format!("call {element} @llvm.vector.reduce.{operation}.{}({ty} {vector})", ty.suffix())),
                )
            }
            0 | 1 => (element, self.emit(format!("extractelement {ty} {vector}, i32 {index}"))),
            2 => {
                let lane = self.value(element);
                (ty, self.emit(format!("insertelement {ty} {vector}, {element} {lane}, i32 {index}")))
            }
            _ => {
                let (other, lanes) = (self.value(ty), self.random.pick(&[ty.lanes, ty.lanes, 2, 5]));
                let mask: Vec<_> =
                    (0..lanes).map(|_| format!("i32 {}", self.random.below(2 * ty.lanes as usize))).collect();
                (
                    Type { lanes, ..ty },
                    self.emit(format!(
                        "shufflevector {ty} {vector}, {ty} {other}, <{lanes} x i32> <{}>",
                        mask.join(", ")
                    )),
                )
            }
        }
    }

    fn atomic(&mut self) -> (Type, String) {
        let is_float = self.random.one_in(4);
        let ty =
            Type { is_float, bits: self.random.pick(if is_float { &[16, 64] } else { &[8, 16, 32, 64] }), lanes: 0 };
        let operation = self.word(if is_float {
            "fsub fadd xchg"
        } else {
            "xchg add sub and or xor nand min max umin umax uinc_wrap udec_wrap cmpxchg"
        });
        let (bytes, [first, second, third]) = (ty.bits as usize / 8, [0; 3].map(|_| self.value(ty)));
        let offset =
            self.reserve(32, format!("atomic {operation} {ty}")).next_multiple_of(8) + bytes * self.random.below(2);
        let (address, _) = self.place("%out", offset);
        self.act(format!("store atomic {ty} {first}, ptr {address} monotonic, align {bytes}"));
        let old = if operation == "cmpxchg" {
            let expected = self.random.pick(&[first, third]);
            let pair = self.emit(format!("cmpxchg ptr {address}, {ty} {expected}, {ty} {second} seq_cst monotonic"));
            self.emit(format!("extractvalue {{ {ty}, i1 }} {pair}, 0"))
        } else {
            self.emit(format!("atomicrmw {operation} ptr {address}, {ty} {second} acq_rel"))
        };
        let new = self.emit(format!("load atomic {ty}, ptr {address} acquire, align {bytes}"));
        let new = self.settle(ty, new);
        self.act(format!("store {ty} {new}, ptr {address}"));
        (ty, old)
    }

    fn transfer(&mut self) {
        let (name, step) = (self.word("memcpy memmove memset"), self.random.pick(&[1, 2, 4, 16]));
        let start = self.reserve(112, name.into()).next_multiple_of(16);
        let offsets = [start, start + step * self.random.below(3), start + step * self.random.below(3)];
        let [base, to, from] = offsets.map(|offset| self.place("%out", offset).0);
        self.act(format!("call void @llvm.memcpy.p0.p0.i32(ptr align 16 {base}, ptr align 16 %in, i32 96, i1 false)"));
        let size = self.value(integer(32));
        let size = if self.random.one_in(2) {
            self.emit(format!("and i32 {size}, 63"))
        } else {
            self.random.below(64).to_string()
        };
        let (suffix, source) = match name {
            "memset" => ("", format!("i8 {}", self.value(integer(8)))),
            "memcpy" => (".p0", format!("ptr align {step} {}", self.place("%in", 128).0)),
            _ => (".p0", format!("ptr align {step} {from}")),
        };
        self.act(format!(
            "call void @llvm.{name}.p0{suffix}.i32(ptr align {step} {to}, {source}, i32 {size}, i1 false)"
        ));
    }

    /// A `switch` whose arms meet in a phi.
    fn branch(&mut self, ty: Type, depth: u32) -> String {
        let (name, key, arms) =
            (format!("b{}", self.lines.len()), integer(self.random.pick(&[3, 8, 32, 65])), 2 + self.random.below(2));
        let (selector, skipped) = (self.value(key), self.value(ty));
        let selector = self.emit(format!("srem {key} {selector}, {}", if key.bits == 3 { 3 } else { 5 }));
        let targets: Vec<_> =
            (-4..4).map(|case| (case, self.random.below(arms + 2))).filter(|case| case.1 <= arms).collect();
        let cases: Vec<_> = targets.iter().map(|(case, arm)| format!("{key} {case}, label %{name}.{arm}")).collect();
        self.act(format!("switch {key} {selector}, label %{name}.0 [ {} ]", cases.join(" ")));
        let mut entries: Vec<_> =
            targets.iter().filter(|case| case.1 == arms).map(|_| format!("[ {skipped}, %{} ]", self.block)).collect();
        for arm in 0..arms {
            let outer = self.values.len();
            self.label(&format!("{name}.{arm}"));
            self.statement(depth - 1);
            entries.push(format!("[ {}, %{} ]", self.value(ty), self.block));
            self.act(format!("br label %{name}.{arms}"));
            self.values.truncate(outer);
        }
        self.label(&format!("{name}.{arms}"));
        self.emit(format!("phi {ty} {}", entries.join(", ")))
    }

    /// A loop whose two phis exchange their values.
    fn repeat(&mut self, ty: Type, depth: u32) -> String {
        let (name, starts, count) =
            (format!("l{}", self.lines.len()), [0; 2].map(|_| self.value(ty)), self.value(integer(8)));
        let (count, before) = (self.emit(format!("and i8 {count}, 3")), self.block.clone());
        self.act(format!("br label %{name}"));
        self.label(&name);
        let (first, phis) = (self.lines.len(), [ty, ty, integer(8)].map(|ty| self.emit(format!("phi {ty}"))));
        self.values.extend(phis[..2].iter().map(|phi| (ty, phi.clone())));
        (0..2).for_each(|_| self.statement(depth - 1));
        let (next, less) = (self.value(ty), self.emit(format!("sub i8 {}, 1", phis[2])));
        let goes_on = self.emit(format!("icmp sge i8 {less}, 0"));
        for (index, (start, next)) in
            [(&starts[0], &next), (&starts[1], &phis[0]), (&count, &less)].into_iter().enumerate()
        {
            self.lines[first + index] += &format!(" [ {start}, %{before} ], [ {next}, %{} ]", self.block);
        }
        self.act(format!("br i1 {goes_on}, label %{name}, label %{name}.end"));
        self.label(&format!("{name}.end"));
        phis[self.random.below(2)].clone()
    }
}

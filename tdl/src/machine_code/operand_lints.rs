//! The lints on one operand or register class: two values with the same bits, or with the same name.

use rustc_hash::FxHashMap;
use tdl_runtime::RegisterClass;

use super::Compiler;
use super::form::Form;
use super::routine::Mode;
use super::shape::Shape;
use super::term::Term;
use crate::lint::Lint;
use crate::model::RegisterModel;

impl<'m, 'r> Compiler<'m, 'r> {
    /// The members of a class, unless it has been checked for this tool before or LLVM's C++ tells them apart.
    fn unchecked_members(
        &mut self,
        class: RegisterClass,
        mode: Mode,
    ) -> impl Iterator<Item = &'m RegisterModel<'r>> + use<'m, 'r> {
        let registers = &self.model.registers;
        let is_due = !self.is_imported && self.checked_classes.insert((class, mode));
        let members = if is_due { &registers.classes[class.0 as usize].members[..] } else { &[] };
        members.iter().map(|member| &registers.all[member.index()])
    }

    /// Finds two separate registers with one `HWEncoding`, in a class that is decoded from it.
    pub(super) fn check_register_encodings(&mut self, class: RegisterClass) {
        let (members, mut owners) = (self.unchecked_members(class, Mode::Decode), FxHashMap::default());
        let mut pairs = members.map(|member| [*owners.entry(member.encoding).or_insert(member), member]);
        if let Some(pair) =
            pairs.find(|&[one, other]| one.assembly_name != other.assembly_name && are_separate(one, other))
        {
            let fault = format!("are both encoded as {}", pair[0].encoding);
            self.report_pair(Lint::REGISTER_CLASS_TOO_LARGE, class, pair, &fault, "give each its own `HWEncoding`");
        }
    }

    /// Finds two separate registers with one name, in a class that is parsed.
    pub(super) fn check_register_names(&mut self, class: RegisterClass) {
        let (members, mut owners) = (self.unchecked_members(class, Mode::Parse), FxHashMap::default());
        let names =
            members.flat_map(|it| it.other_names.iter().chain([&it.assembly_name]).map(move |name| (*name, it)));
        let mut pairs = names.map(|(name, member)| (name, [*owners.entry(name).or_insert(member), member]));
        let clash = pairs.find(|&(name, [one, other])| {
            !name.is_empty() && one.encoding != other.encoding && are_separate(one, other)
        });
        if let Some((name, pair)) = clash {
            self.report_pair(
                Lint::AMBIGUOUS_TEXT,
                class,
                pair,
                &format!("are both written `{name}`"),
                "give each its own names",
            );
        }
    }

    fn report_pair(
        &mut self,
        lint: Lint,
        class: RegisterClass,
        [first, second]: [&RegisterModel<'r>; 2],
        fault: &str,
        help: &str,
    ) {
        let class = self.model.registers.classes[class.0 as usize].record;
        let error = class
            .error(format!("`{}` and `{}` of class `{class}` {fault}", first.name, second.name))
            .label(second.record.span(), format!("`{}` is defined here", second.name));
        self.report.lint(lint, class, error.help(help));
    }

    /// Finds a constant whose bits the decoder would take for another.
    pub(super) fn check_forms(&mut self, shape: &Shape<'r>) {
        let mut decoded = FxHashMap::<_, (i64, &Form<'r>)>::default();
        for (form, value) in shape.forms.iter().filter_map(|form| Some((form, form.constant()?))) {
            let Some(bits) = form.constant_fields(value) else { continue };
            match decoded.get(&bits) {
                Some(&(other, first)) if other != value && form.is_for(Mode::Encode) => {
                    let error = shape
                        .record
                        .error(format!("`{}` gives {other} and {value} the same bits", shape.record))
                        .label(first.record.span(), format!("the form for {other}"))
                        .label(form.record.span(), format!("the form for {value}"))
                        .help("give each its own bits, or make the second another text for the first value");
                    self.report.lint(Lint::FORM_CONFLICT, shape.record, error);
                }
                None if form.is_for(Mode::Decode) => _ = decoded.insert(bits, (value, form)),
                _ => {}
            }
        }
    }
}

fn are_separate(one: &RegisterModel<'_>, other: &RegisterModel<'_>) -> bool {
    one.units.iter().all(|unit| !other.units.contains(unit))
}

impl<'r> Form<'r> {
    /// The number in each field of a form for the constant `value`, if those are all that it is encoded as.
    fn constant_fields(&self, value: i64) -> Option<Vec<(&'r str, i64)>> {
        let number = |field| {
            let mut equations = self.rules.iter().filter_map(Term::sides);
            equations.find(|[left, _]| *left == Term::Variable(field)).and_then(|[_, right]| right.as_number())
        };
        let is_plain = |name| name == "bits" && self.scope.parts[0].1.shape.number.bits(value) == Some(value);
        let fields =
            self.fields.iter().map(|&(name, field)| Some((name, number(field).or(is_plain(name).then_some(value))?)));
        fields.collect::<Option<Vec<_>>>().filter(|fields| !fields.is_empty() && self.trailing.is_empty())
    }
}

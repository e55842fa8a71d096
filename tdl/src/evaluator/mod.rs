//! Turns syntax trees into records.
//!
//! Each statement is *compiled* once: its names are looked up, its types checked and its constant parts folded. What
//! is left of a value is an expression over variables and fields. A class, and also a `def`, becomes a [`Prototype`]:
//! one such expression per field, with all parents and `let`s merged in. Multiclasses and loops become lists of
//! [`Entry`]s that are *expanded* by binding variables, not by copying. Last, each def is *defined*: its row is copied
//! from the prototype and the open slots are *resolved* in a single pass, each field when it is first needed.

mod bodies;
mod capture;
mod define;
mod draft;
mod expand;
mod expressions;
mod fold;
mod fold_collections;
mod indexing;
mod matching;
mod operations;
mod regex;
mod report;
mod resolve;
mod scope;
mod statements;
mod templates;
mod types;
mod values;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use self::capture::Captures;
use self::define::Building;
use self::draft::{Draft, Let, Prototype, Shapes};
use self::expand::{Action, Entry, Multiclass};
use self::indexing::Indexer;
use self::report::Report;
use self::resolve::Mode;
use self::scope::Scope;
use self::statements::OpenSet;
use self::templates::Template;
use self::types::SubtypeCache;
use crate::diagnostic::Diagnostic;
use crate::source::{Program, Sources, Span};
use crate::store::{ClassId, Store, Symbol, Ty, Val};
use crate::syntax;

/// The code of the errors for input from which llvm-tblgen makes other records. Evaluation continues after one.
pub(crate) const TBLGEN_MISMATCH: &str = "tblgen-mismatch";

/// Whether to note every name and its mentions.
#[derive(Clone, Copy)]
pub(crate) enum Indexing<'a> {
    Off,
    On { watched: Option<&'a str> },
}

/// Evaluates every statement of a program.
pub(crate) fn run(program: &mut Program, indexing: Indexing) -> (Store, Vec<Diagnostic>) {
    let mut evaluator = Evaluator::new(&program.sources);
    evaluator.store.docs = std::mem::take(&mut program.docs);
    if let Indexing::On { watched } = indexing {
        evaluator.indexer = Some(Indexer::watching(watched.map(|name| evaluator.store.strings.intern(name))));
    }
    syntax::parse_each(program.sources.program(), &program.pieces, |tree| {
        evaluator.statements(tree.statements());
        !evaluator.report.halted
    });
    evaluator.store.index.mentions.sort_unstable();
    evaluator.store.index.mentions.dedup();
    // Each multiclass holds on to earlier ones, so freeing the last first keeps that from recursing.
    let mut multiclasses: Vec<_> = evaluator.multiclasses.into_values().collect();
    multiclasses.sort_unstable_by_key(|multiclass| std::cmp::Reverse(multiclass.span));
    (evaluator.store, evaluator.report.diagnostics)
}

/// The releases of LLVM whose languages differ.
#[derive(Clone, Copy, PartialEq)]
enum LlvmRelease {
    Before23,
    From23,
}

/// What the evaluator keeps of a class.
struct Class {
    template: Rc<Template>,
    prototype: Rc<Prototype>,
}

struct Evaluator<'p> {
    sources: &'p Sources,
    store: Store,
    report: Report,
    indexer: Option<Indexer>,

    // What has been declared.
    classes: Vec<Class>,
    multiclasses: FxHashMap<Symbol, Rc<Multiclass>>,
    type_aliases: FxHashMap<Symbol, (Ty, Span)>,
    scope: Scope,
    shapes: Shapes,
    captures: Captures,
    known_subtypes: SubtypeCache,

    // The statements around the one that is being compiled.
    lets: Vec<Let>,
    sets: Vec<OpenSet>,
    /// The entries so far of each enclosing loop, `if` and multiclass. With none, a statement runs at once.
    blocks: Vec<Vec<Entry>>,
    /// The enclosing multiclass, with its `NAME`.
    multiclass: Option<(Symbol, Rc<Template>)>,
    /// The class or def whose body is being compiled.
    draft: Option<Draft>,

    // The state of resolution.
    mode: Mode,
    stamps: u32,
    /// The value of each variable, or [`Val::ABSENT`].
    bindings: Vec<Val>,
    /// Operands and elements on their way into a new value.
    stack: Vec<Val>,
    text: String,
    /// The defs under way: one, and the classes that it calls.
    building: Vec<Building>,
    /// The progress of each field of those defs.
    progress: Vec<resolve::Progress>,
    /// The work that the running `defm` has put off until all its conditions are decided.
    agenda: Option<Vec<Action>>,
    /// The def that a class and its arguments make.
    calls: FxHashMap<Box<[Val]>, Val>,
    regexes: FxHashMap<Symbol, regex::Regex>,
    /// For each type that `!instances` has named, the number of defs scanned so far and those that have the type.
    instances: FxHashMap<Ty, (usize, Vec<u32>)>,
}

impl<'p> Evaluator<'p> {
    fn new(sources: &'p Sources) -> Evaluator<'p> {
        let mut store = Store::default();
        store.reserve(sources.program().len());
        scope::intern_known_words(&mut store.strings);
        Evaluator {
            sources,
            shapes: Shapes::new(&mut store),
            store,
            report: Report::default(),
            indexer: None,
            classes: Vec::new(),
            multiclasses: FxHashMap::default(),
            type_aliases: FxHashMap::default(),
            scope: Scope::default(),
            captures: Captures::default(),
            known_subtypes: SubtypeCache::new(),
            lets: Vec::new(),
            sets: Vec::new(),
            blocks: Vec::new(),
            multiclass: None,
            draft: None,
            mode: Mode::compiling(),
            stamps: 1,
            bindings: Vec::new(),
            stack: Vec::new(),
            text: String::new(),
            building: Vec::new(),
            progress: Vec::new(),
            agenda: None,
            calls: FxHashMap::default(),
            regexes: FxHashMap::default(),
            instances: FxHashMap::default(),
        }
    }

    /// The release of LLVM's `Intrinsics.td`, recognised by its classes; `None` if it has not been included.
    fn find_llvm_release(&self) -> Option<LlvmRelease> {
        let store = &self.store;
        let has_class = |name| store.strings.find(name).is_some_and(|name| store.class_names.contains_key(&name));
        let release = if has_class("LLVMDependentType") { LlvmRelease::From23 } else { LlvmRelease::Before23 };
        has_class("LLVMMatchType").then_some(release)
    }

    fn class(&self, id: ClassId) -> &Class {
        &self.classes[id.0 as usize]
    }

    #[inline(always)]
    fn text_of(&self, symbol: Symbol) -> &str {
        self.store.strings.text(symbol)
    }
}

//! What the operators on lists and DAGs compute.

use rustc_hash::FxHashSet;

use super::Evaluator;
use super::fold::Unfolded::{Stuck, Undefined};
use super::fold::{Folded, failed};
use crate::limits;
use crate::source::Span;
use crate::store::{Op, Tag, Ty, Val};

/// `!foldl` over a longer list waits for a known total, because each open step would nest the result one deeper.
const LONGEST_UNROLLED: usize = 256;

impl Evaluator<'_> {
    pub(super) fn fold_collection(&mut self, op: Op, ty: Ty, span: Span, base: usize, [a, b, c]: [Val; 3]) -> Folded {
        let top = self.stack.len();
        match op {
            Op::Size => Ok(Val::index(self.size(a)?)),
            Op::Empty => Ok(Val::index((self.size(a)? == 0).into())),
            Op::Head | Op::Tail if self.elements(a)?.is_empty() => {
                Err(Undefined(format!("the list of `!{}` is empty", op.name())))
            }
            Op::Head => Ok(self.store.heap.item(a, 0)),
            Op::Tail => {
                self.stack.extend_from_slice(&self.store.heap.items(a)[1..]);
                Ok(self.list(self.store.heap.ty(a), top))
            }
            Op::Slice => {
                self.elements(a)?;
                for index in 0..self.elements(b)?.len() {
                    self.stack.push(self.element(a, self.store.heap.item(b, index))?);
                }
                Ok(self.list(self.store.heap.ty(a), top))
            }
            Op::Through => {
                let (first, last) = (self.number(a)?, self.number(b)?);
                Ok(self.count(
                    first,
                    if first <= last { 1 } else { -1 },
                    first.abs_diff(last).saturating_add(1),
                    ty,
                    span,
                ))
            }
            Op::Range => self.fold_range([self.number(a)?, self.number(b)?, self.number(c)?], ty, span),
            Op::ListConcat => self.concatenate(base..top, self.stack[base], span),
            Op::ListFlatten => {
                self.elements(a)?;
                self.stack.extend_from_slice(self.store.heap.items(a));
                let empty = self.list(ty, self.stack.len());
                self.concatenate(top..self.stack.len(), empty, span)
            }
            Op::ListSplat => self.fold_listsplat(a, b, span),
            Op::ListRemove => self.fold_listremove(a, b),
            Op::Foreach if b.is_dag() => Ok(self.map_dag(a, b, c)),
            Op::Foreach | Op::Filter if b.is_list() => self.map_list(op, ty, base),
            Op::Sort if b.is_list() => self.sort_list(ty, base),
            Op::Foldl if b.is_list() => {
                let (variables, body, mut total) = ([c, self.stack[base + 3]], self.stack[base + 4], a);
                for index in 0..self.store.heap.len(b) {
                    if total.is_open() && !self.mode.is_final && self.store.heap.len(b) > LONGEST_UNROLLED {
                        return self.postpone_iteration(op, base);
                    }
                    total = self.resolve_with(variables, [total, self.store.heap.item(b, index)], body);
                }
                Ok(total)
            }
            Op::Foreach | Op::Filter | Op::Sort | Op::Foldl => self.postpone_iteration(op, base),
            Op::Con => self.fold_con(base, span),
            Op::MakeDag => self.fold_make_dag(a, b, c),
            _ if a.is_dag() => self.fold_dag_part(op, ty, [a, b, c]),
            _ => Err(Stuck),
        }
    }

    #[inline]
    pub(super) fn elements(&self, list: Val) -> Folded<&[Val]> {
        if list.is_list() { Ok(self.store.heap.items(list)) } else { Err(Stuck) }
    }

    fn size(&self, value: Val) -> Folded<usize> {
        match value.symbol() {
            Some(text) => Ok(self.text_of(text).len()),
            None if value.is_dag() => Ok(self.store.heap.len(value) / 2 - 1),
            None => Ok(self.elements(value)?.len()),
        }
    }

    #[inline]
    pub(super) fn element(&self, list: Val, index: Val) -> Folded {
        let (elements, index) = (self.elements(list)?, self.number(index)?);
        match usize::try_from(index).ok().and_then(|index| elements.get(index)) {
            Some(&element) => Ok(element),
            None => Err(Undefined(format!("index {index} lies outside a list of length {}", elements.len()))),
        }
    }

    /// The list of `count` numbers from `first` on.
    pub(super) fn count(&mut self, first: i64, step: i64, count: u64, ty: Ty, span: Span) -> Val {
        if count > limits::LIST_LENGTH as u64 {
            return self.too_long(span);
        }
        let base = self.stack.len();
        for index in 0..count as i64 {
            self.stack.push(self.store.heap.int(first.wrapping_add(index.wrapping_mul(step))));
        }
        self.list(ty, base)
    }

    fn fold_range(&mut self, [start, end, step]: [i64; 3], ty: Ty, span: Span) -> Folded {
        if step == 0 {
            return failed("the step of `!range` cannot be 0");
        }
        let count = if (start < end) == (step > 0) { start.abs_diff(end).div_ceil(step.unsigned_abs()) } else { 0 };
        Ok(self.count(start, step, count, ty, span))
    }

    /// Joins the lists at `places` on the stack into one with the type of the list `model`.
    fn concatenate(&mut self, places: std::ops::Range<usize>, model: Val, span: Span) -> Folded {
        let length =
            self.stack[places.clone()].iter().try_fold(0, |sum, &list| Ok(sum + self.elements(list)?.len()))?;
        if length > limits::LIST_LENGTH || !model.is_list() {
            return Ok(self.too_long(span));
        }
        let base = self.stack.len();
        for place in places {
            self.stack.extend_from_slice(self.store.heap.items(self.stack[place]));
        }
        Ok(self.list(self.store.heap.ty(model), base))
    }

    fn fold_listsplat(&mut self, value: Val, count: Val, span: Span) -> Folded {
        let (count, element) = (self.number(count)?, self.type_of(value));
        match usize::try_from(count) {
            _ if element == Ty::ANY => Err(Stuck),
            Err(_) => failed(format!("`!listsplat` is given the negative count {count}")),
            Ok(count) if count > limits::LIST_LENGTH => Ok(self.too_long(span)),
            Ok(count) => {
                let (base, ty) = (self.stack.len(), self.store.types.list(element));
                self.stack.resize(base + count, value);
                Ok(self.list(ty, base))
            }
        }
    }

    fn fold_listremove(&mut self, list: Val, unwanted: Val) -> Folded {
        let (heap, base) = (&self.store.heap, self.stack.len());
        let steps = self.elements(list)?.len() + self.elements(unwanted)?.len();
        // What `!eq` compares: texts, defs and numbers. Any other element equals nothing.
        let key = |item: Val| match item.tag() {
            Tag::String | Tag::Code => Some((Tag::String as u8, item.payload().into())),
            Tag::Def => Some((Tag::Def as u8, item.payload().into())),
            _ => Some((Tag::SmallInt as u8, heap.as_int(item)?)),
        };
        let unwanted: FxHashSet<(u8, i64)> = heap.items(unwanted).iter().copied().filter_map(key).collect();
        let is_kept = |&item: &Val| !key(item).is_some_and(|key| unwanted.contains(&key));
        self.stack.extend(heap.items(list).iter().copied().filter(is_kept));
        self.report.steps += steps as u64;
        Ok(self.list(self.store.heap.ty(list), base))
    }

    fn map_list(&mut self, op: Op, ty: Ty, base: usize) -> Folded {
        let (variable, list, body, top) =
            (self.stack[base], self.stack[base + 1], self.stack[base + 2], self.stack.len());
        for index in 0..self.store.heap.len(list) {
            let item = self.store.heap.item(list, index);
            let result = self.resolve_with([variable], [item], body);
            match self.store.heap.as_int(result) {
                _ if result == Val::POISON => return Ok(result),
                _ if op == Op::Foreach => self.stack.push(result),
                Some(0) => {}
                Some(_) => self.stack.push(item),
                None => return self.postpone_iteration(op, base),
            }
        }
        Ok(self.list(ty, top))
    }

    /// A stable sort by a key for each element. The keys are all numbers or all strings.
    fn sort_list(&mut self, ty: Ty, base: usize) -> Folded {
        let (variable, list, body) = (self.stack[base], self.stack[base + 1], self.stack[base + 2]);
        let length = self.store.heap.len(list);
        let mut keyed = Vec::with_capacity(length);
        for index in 0..length {
            let item = self.store.heap.item(list, index);
            match self.resolve_with([variable], [item], body) {
                Val::POISON => return Ok(Val::POISON),
                key if key.symbol().is_some() || self.store.heap.as_int(key).is_some() => keyed.push((key, item)),
                _ => return self.postpone_iteration(Op::Sort, base),
            }
        }
        let key_bytes: usize = keyed.iter().filter_map(|(key, _)| Some(self.text_of(key.symbol()?).len())).sum();
        let step_count = (length + key_bytes / 64) * (length + 1).ilog2() as usize;
        if !self.spend(step_count) {
            return Ok(Val::POISON);
        }
        keyed.sort_by_key(|&(key, _)| (self.store.heap.as_int(key), key.symbol().map(|text| self.text_of(text))));
        let top = self.stack.len();
        self.stack.extend(keyed.iter().map(|&(_, item)| item));
        Ok(self.list(ty, top))
    }

    /// Applies `body` to the operator and to the arguments of a DAG and of the DAGs inside it.
    fn map_dag(&mut self, variable: Val, dag: Val, body: Val) -> Val {
        if self.within_extent(dag) == Val::POISON {
            return Val::POISON;
        }
        let base = self.stack.len();
        self.stack.extend_from_slice(self.store.heap.items(dag));
        for place in (base..self.stack.len()).step_by(2) {
            let item = self.stack[place];
            self.stack[place] = if place > base && item.is_dag() {
                self.map_dag(variable, item, body)
            } else {
                self.resolve_with([variable], [item], body)
            };
        }
        self.dag(base)
    }

    /// Leaves an iteration for later, with all that is known now filled into its body.
    fn postpone_iteration(&mut self, op: Op, base: usize) -> Folded {
        let (variables, body) = match op {
            Op::Foldl => ([self.stack[base + 2], self.stack[base + 3]], base + 4),
            _ => ([self.stack[base]; 2], base + 2),
        };
        let outer = std::mem::replace(&mut self.mode.speculating, true);
        self.stack[body] = self.resolve_with(variables, [Val::ABSENT; 2], self.stack[body]);
        self.mode.speculating = outer;
        Err(Stuck)
    }

    fn fold_con(&mut self, base: usize, span: Span) -> Folded {
        let (top, heap) = (self.stack.len(), &self.store.heap);
        let (mut operator, mut name, mut length) = (Val::UNSET, Val::UNSET, 0);
        for &dag in &self.stack[base..] {
            match if dag.is_dag() { heap.item(dag, 0) } else { dag } {
                Val::UNSET if dag.is_dag() => {}
                next if !next.is(Tag::Def) || !dag.is_dag() => return Err(Stuck),
                next if operator == Val::UNSET || operator == next => operator = next,
                next => {
                    let [a, b] = [operator, next].map(|def| self.store.value_text(def));
                    return failed(format!("`!con` joins DAGs with different operators, `{a}` and `{b}`"));
                }
            }
            name = if name == Val::UNSET { heap.item(dag, 1) } else { name };
            length += heap.len(dag) / 2 - 1;
        }
        if length > limits::LIST_LENGTH {
            return Ok(self.too_long(span));
        }
        self.stack.extend([operator, name]);
        for place in base..top {
            self.stack.extend_from_slice(&heap.items(self.stack[place])[2..]);
        }
        Ok(self.dag(top))
    }

    fn fold_make_dag(&mut self, operator: Val, arguments: Val, names: Val) -> Folded {
        let length =
            |list: Val| if list == Val::UNSET { Ok(None) } else { self.elements(list).map(|items| Some(items.len())) };
        let count = match (length(arguments)?, length(names)?) {
            (Some(a), Some(b)) if a != b => {
                return Err(Undefined(format!("`!dag` is given {a} arguments but {b} names")));
            }
            (a, b) => a.or(b).ok_or(Stuck)?,
        };
        let base = self.stack.len();
        self.stack.extend([operator, Val::UNSET]);
        for index in 0..count {
            let [argument, name] = [arguments, names]
                .map(|list| if list == Val::UNSET { list } else { self.store.heap.item(list, index) });
            self.stack.extend([argument, dag_name(name)?]);
        }
        Ok(self.dag(base))
    }

    /// The operators that read or replace one part of a DAG.
    fn fold_dag_part(&mut self, op: Op, ty: Ty, [dag, b, c]: [Val; 3]) -> Folded {
        let changes = match op {
            Op::GetDagOperator => {
                let operator = self.store.heap.item(dag, 0);
                return match self.type_of(operator) {
                    found if self.is_subtype(found, ty) => Ok(operator),
                    _ if operator.is_open() || operator == Val::UNSET => Err(Stuck),
                    _ => {
                        failed(format!("the operator {} is no `{}`", self.describe(operator), self.store.type_text(ty)))
                    }
                };
            }
            Op::GetDagOpName => return Ok(self.store.heap.item(dag, 1)),
            Op::GetDagName => return Ok(self.store.heap.item(dag, self.dag_place(dag, b)? + 1)),
            Op::GetDagArg => {
                let argument = self.store.heap.item(dag, self.dag_place(dag, b)?);
                let found = self.type_of(argument);
                return Ok(if self.is_convertible(found, ty) { argument } else { Val::UNSET });
            }
            Op::SetDagOperator if b.is(Tag::Def) => [(0, b), (1, Val::UNSET)],
            Op::SetDagOpName if b != Val::UNSET => [(1, dag_name(b)?); 2],
            Op::SetDagArg if !c.is_open() => [(self.dag_place(dag, b)?, c); 2],
            Op::SetDagName => [(self.dag_place(dag, b)? + 1, dag_name(c)?); 2],
            _ => return Err(Stuck),
        };
        let base = self.stack.len();
        self.stack.extend_from_slice(self.store.heap.items(dag));
        for (place, value) in changes {
            self.stack[base + place] = value;
        }
        Ok(self.dag(base))
    }

    /// Where the argument with this number or name stands among a DAG's items.
    fn dag_place(&self, dag: Val, key: Val) -> Folded<usize> {
        let arguments = &self.store.heap.items(dag)[2..];
        let index = match key.symbol() {
            Some(name) => match arguments.as_chunks::<2>().0.iter().position(|pair| pair[1] == Val::string(name)) {
                Some(index) => index,
                None => {
                    return failed(format!(
                        "`{}` has no argument named `{}`",
                        self.store.value_text(dag),
                        self.text_of(name)
                    ));
                }
            },
            None => match usize::try_from(self.number(key)?) {
                Ok(index) if index < arguments.len() / 2 => index,
                _ => return failed(format!("`{}` has no argument {}", self.store.value_text(dag), self.number(key)?)),
            },
        };
        Ok(2 + 2 * index)
    }
}

/// A string or `?`, as the name of an argument.
fn dag_name(name: Val) -> Folded {
    if name == Val::UNSET { Ok(name) } else { name.symbol().map(Val::string).ok_or(Stuck) }
}

//! Emits the typed API of the instructions: checked constructors, views with named operands, and the enum.
//!
//! Instructions with the same operand names and kinds share one struct and one pair of functions,
//! so each further instruction costs rustc only a constant.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;
use tdl_runtime::OperandKind;

use super::constants::write_constant;
use super::names::{Shape, identifier};
use super::{Code, Item, Names, comment};
use crate::model::{Instruction, Model};

pub(super) fn emit(model: &Model<'_>, names: &Names, code: &mut Code) {
    let shapes: Vec<ShapeTokens> = names.shapes.iter().map(ShapeTokens::new).collect();
    if shapes.is_empty() {
        return;
    }
    let shaped = model.instructions.all.iter().zip(&names.shape_of);
    let shaped: Vec<_> = shaped.filter_map(|(instruction, shape)| Some((instruction, &shapes[(*shape)?]))).collect();

    let views: Vec<_> = shapes.iter().map(ShapeTokens::view_struct).collect();
    code.add_module("operands", "The operands of instructions, by name. Instructions alike share a struct.", views);

    let imports = quote! {
        use ::tdl_runtime::{Inst, Opcode, Operand, OperandError, Operands};
        use super::operands;
    };
    let functions = shapes.iter().map(ShapeTokens::functions);
    let mut items: Vec<Item> = [imports, typed_opcode()].into_iter().chain(functions).map(Item::from).collect();
    items.push(typed_constants(model, names));
    if !names.variants.is_empty() {
        items.push(instruction_enum(&shaped, names).into());
        code.add(quote!(
            pub use self::instructions::Instruction;
        ));
    }
    code.add_module("instructions", "Each instruction, with a checked constructor and a view of its operands.", items);
}

fn typed_constants(model: &Model<'_>, names: &Names) -> Item {
    let mut text = String::new();
    for ((instruction, name), shape) in model.instructions.all.iter().zip(&names.opcodes).zip(&names.shape_of) {
        let (Some(name), Some(shape)) = (name, shape) else { continue };
        let (shape, number) = (&names.shapes[*shape].name, instruction.opcode.0);
        write_constant(
            &mut text,
            instruction.record,
            format_args!("{name}: Typed<operands::{shape}> = Typed::of({number})"),
        );
    }
    Item::Constants(text)
}

fn number(instruction: &Instruction<'_>) -> Literal {
    Literal::u32_unsuffixed(instruction.opcode.0)
}

fn typed_opcode() -> TokenStream {
    quote! {
        /// An opcode that knows its operands.
        pub struct Typed<View> {
            /// The instruction's number.
            pub opcode: Opcode,
            view: ::core::marker::PhantomData<View>,
        }

        impl<View> Typed<View> {
            const fn of(number: u32) -> Self {
                Self { opcode: Opcode(number), view: ::core::marker::PhantomData }
            }
        }
    }
}

/// The pieces that every use of a shape is made of.
struct ShapeTokens {
    name: Ident,
    /// Each field's name and type. A type is spelt from the root, since a struct may well be called `Register`.
    fields: Vec<(Ident, TokenStream)>,
    /// A slice pattern that binds each operand to its field's name.
    pattern: TokenStream,
    /// Each field, made from the binding of its name.
    from_operands: TokenStream,
    /// The operand list, made from variables with the fields' names.
    to_operands: TokenStream,
    is_copy: bool,
}

impl ShapeTokens {
    fn new(shape: &Shape) -> Self {
        let (mut fields, mut bindings, mut from_operands) = (Vec::new(), Vec::new(), Vec::new());
        for (name, kind) in &shape.fields {
            let name = identifier(name);
            let (field_type, binding) = match kind {
                OperandKind::Register => (quote!(::tdl_runtime::Register), quote!(Operand::Register(#name))),
                OperandKind::Immediate => (quote!(i64), quote!(Operand::Immediate(#name))),
                _ => (quote!(::tdl_runtime::Operand), quote!(#name)),
            };
            bindings.push(binding);
            from_operands.push(quote!(#name));
            fields.push((name, field_type));
        }
        let mut to_operands = quote!([#(#bindings),*]);
        if let Some(rest) = shape.rest.as_deref().map(identifier) {
            to_operands = quote!(#to_operands.into_iter().chain(#rest).collect::<Operands>());
            bindings.push(quote!(ref #rest @ ..));
            from_operands.push(quote!(#rest: Operands::from(#rest)));
            fields.push((rest, quote!(::tdl_runtime::Operands)));
        }
        let (name, is_copy) = (identifier(&shape.name), shape.rest.is_none());
        Self {
            name,
            fields,
            pattern: quote!([#(#bindings),*]),
            from_operands: quote!(#(#from_operands),*),
            to_operands,
            is_copy,
        }
    }

    fn declarations(&self, visibility: &TokenStream) -> impl Iterator<Item = TokenStream> {
        self.fields.iter().map(move |(name, field_type)| quote!(#visibility #name: #field_type))
    }

    fn view_struct(&self) -> TokenStream {
        let (name, public, derives) = (&self.name, quote!(pub), derives(self.is_copy));
        let fields = self.declarations(&public);
        quote!(#derives pub struct #name { #(#fields),* })
    }

    fn functions(&self) -> TokenStream {
        let (Self { name, pattern, from_operands, to_operands, .. }, none) = (self, quote!());
        let parameters = self.declarations(&none);
        quote! {
            impl Typed<operands::#name> {
                /// The instruction with these operands, if they suit it.
                #[inline]
                pub fn build(&self, #(#parameters),*) -> Result<Inst, OperandError<'static>> {
                    super::TARGET.instruction(self.opcode, &#to_operands)
                }

                /// The operands of `inst`, if it is this instruction and each is of its field's type.
                #[inline]
                pub fn view(&self, inst: &Inst) -> Option<operands::#name> {
                    match *inst.operands_of(self.opcode)? {
                        #pattern => Some(operands::#name { #from_operands }),
                        _ => None,
                    }
                }
            }
        }
    }
}

fn derives(is_copy: bool) -> TokenStream {
    if is_copy { quote!(#[derive(Clone, Copy, Debug, PartialEq)]) } else { quote!(#[derive(Clone, Debug, PartialEq)]) }
}

fn instruction_enum(shaped: &[(&Instruction<'_>, &ShapeTokens)], names: &Names) -> TokenStream {
    let (mut variants, mut readers, mut writers) = (Vec::new(), Vec::new(), Vec::new());
    for (instruction, shape) in shaped {
        let index = instruction.opcode.index();
        let (Some(variant), Some(constant)) = (&names.variants[index], &names.opcodes[index]) else { continue };
        let (variant, constant, number) = (identifier(variant), identifier(constant), number(instruction));
        let braced = |inside: TokenStream| (!shape.fields.is_empty()).then(|| quote!({ #inside }));
        let (text, none) = (comment(instruction.record), quote!());
        let (declarations, fields) = (shape.declarations(&none), shape.fields.iter().map(|(name, _)| name));
        let (pattern, fields) = (&shape.pattern, quote!(#(#fields),*));
        let [declarations, made, bound] =
            [quote!(#(#declarations),*), shape.from_operands.clone(), fields.clone()].map(braced);
        variants.push(quote!(#text #variant #declarations));
        readers.push(quote!((#number, &#pattern) => Some(Self::#variant #made)));
        writers.push(quote!(Self::#variant #bound => #constant.build(#fields)));
    }
    let derives = derives(shaped.iter().all(|(_, shape)| shape.is_copy));
    quote! {
        /// Any instruction, with its operands by name.
        #derives
        pub enum Instruction { #(#variants,)* }

        impl Instruction {
            /// `inst` as a variant, if each operand is of its field's type.
            #[inline]
            pub fn from_inst(inst: &Inst) -> Option<Self> {
                match (inst.opcode.0, inst.operands.as_slice()) {
                    #(#readers,)*
                    _ => None,
                }
            }

            /// The instruction as the runtime takes it, if its operands suit it.
            #[inline]
            pub fn into_inst(self) -> Result<Inst, OperandError<'static>> {
                match self { #(#writers,)* }
            }
        }
    }
}

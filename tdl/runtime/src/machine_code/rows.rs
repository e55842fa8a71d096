//! The layout of the machine-code table, shared with the code that writes it.
//!
//! Forms, texts and encodings are compiled into *routines*: runs of [`Step`]s over a frame of cells,
//! each of which holds an [`Operand`](crate::Operand). A routine sees the frame from its own base. Its
//! first cells are the leaves of its operand or the operands of its instruction; an operand's fields follow.

use crate::table::{List, Ref, Row, Text, Word, Words};
use crate::{Opcode, Predicate, Register, row};

/// The number of cells in a frame.
pub const FRAME: usize = 256;
/// The most bytes in an `Inst`.
pub const MAX_SIZE: usize = 32;
/// The most trailing fields in one instruction.
pub const MAX_TRAILING: usize = 8;
/// In a byte of a step: no slot, or no trailing field.
pub const NONE: u8 = u8::MAX;

/// One step of a routine. [`code`] says what each kind does with the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Step {
    pub code: u8,
    pub a: u8,
    pub b: u8,
    pub c: u8,
    /// How far to jump if the step fails. Zero fails the routine.
    pub otherwise: i16,
    /// The instruction's slot that the step is about, for error messages.
    pub slot: u8,
    pub d: u8,
    pub wide: u64,
}

impl Step {
    #[inline(always)]
    pub(super) fn from_bytes(bytes: &[u8; 16]) -> Self {
        let [code, a, b, c, low, high, slot, d, wide @ ..] = *bytes;
        Self { code, a, b, c, otherwise: i16::from_le_bytes([low, high]), slot, d, wide: u64::from_le_bytes(wide) }
    }

    /// The class that a step on a register names.
    #[inline(always)]
    pub(super) fn class(self) -> Class {
        Class { members: self.low(), row: Ref::new(self.high()) }
    }

    /// Two words as one `wide`.
    pub const fn pair(low: u32, high: u32) -> u64 {
        low as u64 | (high as u64) << 32
    }

    #[inline(always)]
    pub(super) fn low(self) -> u32 {
        self.wide as u32
    }

    #[inline(always)]
    pub(super) fn high(self) -> u32 {
        (self.wide >> 32) as u32
    }

    #[inline(always)]
    pub(super) fn list<T>(self) -> List<T> {
        List::new(self.low(), self.high())
    }
}

/// A register class: the position of a bit for each register, and of its row.
#[derive(Clone, Copy)]
pub(super) struct Class {
    pub members: u32,
    pub row: Ref<ClassRow>,
}

impl Row for Step {
    const WORDS: usize = 4;

    fn read(words: &[Word]) -> Self {
        Self::from_bytes(&words.as_flattened().as_chunks().0[0])
    }

    fn write(&self, words: &mut Words) {
        let [low, high] = self.otherwise.to_le_bytes();
        words.extend([[self.code, self.a, self.b, self.c], [low, high, self.slot, self.d]]);
        self.wide.write(words);
    }
}

/// The kinds of step. `a` is the cell that one writes, and `b` and `c` are those that it reads.
pub mod code {
    macro_rules! codes {
        ($($(#[$doc:meta])* $name:ident,)*) => {
            #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
            enum Number { $($name,)* }
            $($(#[$doc])* pub const $name: u8 = Number::$name as u8;)*

            /// The name of each kind, by its number.
            pub const NAMES: &[&str] = &[$(stringify!($name),)*];
        };
    }

    codes! {
        // These never fail. What is undefined, such as a sum of registers, is absent.
        /// The number `wide`.
        NUMBER,
        /// The register `wide`.
        REGISTER,
        ABSENT,
        MOVE,
        /// `b + wide`
        ADD,
        /// `b >> c & wide`, where `c` is a count.
        SLICE,
        /// `b | c << d`, where `d` is a count.
        JOIN,
        /// The low `c` bits of `b`, sign-extended.
        EXTEND,
        /// The generic operation `d` on `b`.
        UNARY,
        /// The generic operation `d` on `b` and `c`.
        BINARY,
        /// The generic operation `d` on `b` and `wide`.
        BINARY_WIDE,
        /// Whether `b` and `c` are in [order](super::order) `d`.
        COMPARE,
        /// Whether `b` is of one of the [kinds](super::kind) in `d`.
        IS_KIND,
        /// Whether the processor satisfies predicate `wide`.
        SATISFIES,
        /// The instruction's word `b`, rotated right by `c` and masked with `wide`.
        EXTRACT,
        /// The same, joined to cell `d`.
        EXTRACT_MORE,

        // Checks and control.
        /// `b` is the number `wide`.
        CHECK_NUMBER,
        /// `b` is the register `wide`.
        CHECK_REGISTER,
        /// `b` and `c` are in order `d`.
        CHECK,
        /// `b` and `wide` are in order `d`.
        CHECK_WIDE,
        /// `b` is a number without any of the bits in `wide`.
        CHECK_CLEAR,
        /// `b` is a number of `c` signed bits; without `d`, it is not.
        CHECK_FITS,
        /// `b` is of one of the kinds in `d`.
        CHECK_KIND,
        /// `b` and `c` are not two different physical registers.
        CHECK_TIE,
        /// The processor satisfies the list of predicates in `wide`.
        CHECK_PREDICATES,
        /// Runs routine `wide` with its base at `a`, after copying `b` to its cell `c`.
        CALL,
        /// Takes back the text or the fields since the routine began.
        RETRY,
        FAIL,
        RETURN,

        // Values and their bits.
        /// The encoding of `b`, a member of the [class](super::ClassRow) at `wide`.
        REGISTER_BITS,
        /// The register at position `b` of the list `wide`.
        REGISTER_OF,
        /// The register in list `wide` at the `d` bits from bit `c` of word `b`.
        EXTRACT_REGISTER,
        /// The bits of `b`, a [number](super::Number) as `wide` describes.
        NUMBER_BITS,
        NUMBER_OF,
        /// A number `b` in its canonical form; anything else as it is.
        NORMALIZE,
        /// Hook `wide` turns `c` leaves from `b` into bits.
        ENCODE_HOOK,
        /// Hook `wide` turns the bits in `b` into `c` leaves from `a`.
        DECODE_HOOK,

        // The encoder's and the decoder's own.
        /// Joins `b`, rotated left by `c` and masked with `wide`, to word `d`.
        PLACE,
        /// The same, after checking that the mask loses no bit.
        PLACE_ALL,
        /// Joins the encoding of `b`, a member of the class at `wide`, shifted left by `c`, to word `d`.
        PLACE_REGISTER,
        /// Hook `wide` changes the first word, given `c` operands.
        FINISH_HOOK,
        /// Adds `b` as trailing field `wide`, of `d` bytes. `c` is the symbol that it waits for, or absent.
        APPEND,
        /// Reads trailing field `wide`, of `d` bytes.
        TAKE,
        /// The address of the label or symbol `b`. `d` says whether only a distance is wanted.
        RESOLVE,
        /// Leaves `b`, which `RESOLVE` does not know, to the [`DeferRow`](super::DeferRow) at `wide`, and gives a stand-in.
        DEFER,
        /// The instruction's address; with `d`, that of the next.
        ADDRESS,
        /// Encodes opcode `wide`, whose operands start at `a`. The high word says how many bytes at least will follow.
        EMIT,

        // The printer's and the parser's. In the parser `d` has the flags of a gap; in the printer it counts bytes of `", "`.
        /// The first `c` bytes of `wide`.
        TEXT,
        MNEMONIC,
        /// A register `b`, or into `a`, of the class at `wide`.
        REGISTER_TEXT,
        /// A number `b`, or into `a`. `c` has the kinds of value that are taken.
        NUMBER_TEXT,
        /// The operands after the first `c`.
        REST,
        /// Hook `wide` prints `c` operands from cell 0, about the one in `b`.
        PRINT_HOOK,
        /// Jumps by the entry for the number `b` in the sorted list of [cases](super::CaseRow) in `wide`.
        SWITCH,
        SPACE,
        /// A comma, if there is one.
        COMMA,
        /// The number that the next word has in the table of names in `wide`.
        LOOK_UP,
        /// The text does not stop in the middle of a word.
        BOUNDARY,
        /// The next character is in the [set](super::byte_set) `wide`. It reads nothing.
        PEEK,
        /// Notes the position in the text in `a`.
        MARK,
        /// Returns to the position in `b`.
        REWIND,
        /// Keeps `c` leaves in the cells from `a` if they took more text than any before. With `d`, a comma ends the search.
        OFFER,
        /// Returns the leaves that `OFFER` kept.
        CHOOSE,
        /// The text has ended, but for the byte `c`.
        END,
    }

    /// Whether a step does nothing but write its cell.
    pub const fn is_pure(code: u8) -> bool {
        code <= EXTRACT_MORE
    }
}

/// A comparison, as the set of outcomes for which it holds.
pub mod order {
    pub const EQUAL: u8 = 1;
    pub const GREATER: u8 = 2;
    pub const LESS: u8 = 4;
    pub const UNEQUAL: u8 = GREATER | LESS;
    pub const SIGNED: u8 = 8;
}

/// The kinds of operand, as a set.
pub mod kind {
    pub const ABSENT: u8 = 1;
    pub const REGISTER: u8 = 2;
    pub const NUMBER: u8 = 4;
    pub const SYMBOL: u8 = 8;
    /// With `SYMBOL`: even one that has a register's name.
    pub const ANY_NAME: u8 = 16;
    /// With `SYMBOL`: only one that stands for the distance between two others.
    pub const DISTANCE: u8 = 32;
}

/// What may stand before a piece of text.
pub mod gap {
    /// Two words must not touch here. Without this flag they must.
    pub const SPACED: u8 = 1;
    /// A comma comes first.
    pub const COMMA: u8 = 2;
    /// With `COMMA`: it may be left out.
    pub const OPTIONAL: u8 = 4;
}

/// Which numbers fit a width.
pub mod sign {
    pub const UNSIGNED: u8 = 0;
    pub const SIGNED: u8 = 1;
    /// Either, held sign-extended.
    pub const ANY: u8 = 2;
    /// Either, held as given and decoded unsigned.
    pub const LOOSE: u8 = 3;
}

/// A kind of number, which fills the `wide` of a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Number {
    /// From 1 to 64.
    pub width: u8,
    pub sign: u8,
    pub scale: u8,
    /// The exponent bits of the format that `1.5` is converted to; 0 for none, and 9 for `bf16`.
    pub exponent: u8,
    /// One more than the position of its [`StyleRow`]; 0 for decimal.
    pub style: u32,
}

impl Number {
    pub const fn pack(self) -> u64 {
        Step::pair(u32::from_le_bytes([self.width, self.sign, self.scale, self.exponent]), self.style)
    }

    #[inline(always)]
    pub(super) fn of(step: Step) -> Self {
        let [width, sign, scale, exponent] = step.low().to_le_bytes();
        Self { width, sign, scale, exponent, style: step.high() }
    }
}

row! {
    pub struct StyleRow {
        pub radix: u32,
        pub digits: u32,
        pub is_upper_case: bool,
        pub is_exact: bool,
        pub prefix: Text,
    }
}

row! {
    /// A step's `wide` has the position of a bit per register, and above that the position of this row.
    pub struct ClassRow {
        pub class: Option<crate::RegisterClass>,
        /// What stands in for a virtual register when values are checked.
        pub example: Register,
    }
}

row! {
    pub struct CaseRow {
        pub value: i64,
        pub jump: i32,
    }
}

row! {
    pub struct DeferRow {
        pub relocations: List<RelocationRow>,
        pub trailing: Option<u32>,
        /// A value that sets as many bits as it can.
        pub ones: i64,
    }
}

row! {
    pub struct RelocationRow {
        pub kind: u32,
        pub suffix: Text,
        pub offset: u32,
        pub refers_to_instruction: bool,
    }
}

row! {
    /// A text of an instruction, for the printer or for the parser.
    pub struct SpellingRow {
        pub routine: u32,
        pub opcode: Opcode,
        pub predicates: List<Predicate>,
        /// For the printer: the text's start, as steps of kind `TEXT` would hold it.
        pub mnemonic: List<u64>,
        pub mnemonic_length: u32,
    }
}

row! {
    /// Bits count from the lowest bit of the first byte in memory, whatever the byte order.
    pub struct EncodingRow {
        pub mask: u64,
        pub pattern: u64,
        pub size: u32,
        pub opcode: Opcode,
        pub slots: u32,
        pub predicates: List<Predicate>,
        /// The mask and the pattern of each further word.
        pub more: List<u64>,
        pub encode: u32,
        pub decode: u32,
    }
}

row! {
    pub struct ReplacementRow {
        pub routine: u32,
        /// How many cells the routine needs.
        pub cells: u32,
        /// It takes at least so many bytes.
        pub least_size: u32,
    }
}

row! {
    pub struct CodeRow {
        pub slots: u32,
        pub is_variadic: bool,
        pub spellings: List<SpellingRow>,
        pub encodings: List<EncodingRow>,
        pub replacements: List<ReplacementRow>,
        /// The most cells that one of its encodings needs.
        pub cells: u32,
    }
}

row! {
    /// An entry in a hash table of names, whose size is a power of two. A free one has no values.
    pub struct NameRow {
        pub key: u64,
        pub name: Text,
        /// Registers, spellings or numbers.
        pub start: u32,
        pub count: u32,
    }
}

/// Adds a byte to the key of a name. Keys of up to eight bytes differ if the names do.
#[inline(always)]
pub const fn extend_key(key: u64, byte: u8) -> u64 {
    key.rotate_left(8) ^ byte as u64
}

/// Where the search for a key starts, before it is reduced to the table's size.
#[inline(always)]
pub const fn key_position(key: u64) -> usize {
    ((key ^ key >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize
}

/// A byte as a set for `PEEK`. Letters and digits have bits of their own, and other bytes share.
#[inline(always)]
pub const fn byte_set(byte: u8) -> u64 {
    1 << if byte < b'@' { byte | 32 } else { byte & 31 }
}

/// Whether a byte is part of a word, so that it needs a space to set it off from another.
#[inline(always)]
pub const fn is_word(byte: u8) -> bool {
    super::scanner::CLASSES[byte as usize] & super::scanner::WORD != 0
}

row! {
    pub struct RegisterCodeRow {
        pub encoding: u32,
        pub name_length: u32,
        /// The name, if it has at most sixteen bytes.
        pub name_low: u64,
        pub name_high: u64,
    }
}

row! {
    pub struct SyntaxRow {
        pub comment_signs: List<Text>,
        pub hexadecimal_prefixes: List<Text>,
        pub binary_prefixes: List<Text>,
        pub has_register_ranges: bool,
        pub has_semicolons: bool,
        pub is_big_endian: bool,
        pub padding: List<u32>,
        /// For addresses of 1, 2, 4 and 8 bytes; zero where there is none.
        pub data_relocations: List<u32>,
        pub elf_machine: u32,
        pub elf_flags: List<ElfFlagRow>,
        pub elf_os_abi: u32,
        pub is_elf64: bool,
    }
}

row! {
    pub struct ElfFlagRow {
        pub flags: u32,
        pub predicates: List<Predicate>,
    }
}

row! {
    pub struct MachineCodeRoot {
        pub steps: List<Step>,
        pub instructions: List<CodeRow>,
        pub registers: List<RegisterCodeRow>,
        /// The position of the decision tree's root. A node's first word has a shift in its low byte, and a width in
        /// the next; its children follow. A leaf has no width, and above that the count of the [`EncodingRow`] positions that follow.
        pub tree: Option<u32>,
        /// Whether only fixed bits can be trusted to name an instruction, since the rest is C++.
        pub is_imported: bool,
        pub smallest_size: u32,
        pub mnemonics: List<NameRow>,
        /// The same for mnemonics that go on with an operand, and a bit for each length that they have.
        pub stems: List<NameRow>,
        pub stem_lengths: u64,
        pub register_names: List<NameRow>,
        /// The [set](byte_set) of their first bytes.
        pub register_starts: u64,
        /// A bit for each ASCII character, other than letters and digits, that stands inside a register's name.
        pub register_signs_low: u64,
        pub register_signs_high: u64,
        pub hooks: List<Text>,
        pub syntax: SyntaxRow,
    }
}

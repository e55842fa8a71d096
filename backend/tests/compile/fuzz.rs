//! Damaged input is compiled or refused at a place; it never makes the compiler panic, hang or break its own IR.
//!
//! `TDL_FUZZ_SECONDS` makes the run last that long, `TDL_SEED` varies it, and with `LLVM_SRC` it also damages LLVM's tests.

use std::time::{Duration, Instant};

use tdl_backend::Options;

use crate::random::{Random, setting};
use crate::{compile, fixtures, programs, sm_90};

const WORDS: &str = "i1 i7 i8 i16 i64 i65 i128 i129 half bfloat float double ptr void label undef poison zeroinitializer null 0 1 -1 \
    4294967296 18446744073709551615 { } [ ] ( ) < > , = * ... ! # % @ \" é x <2 <1 [0 addrspace(3) addrspace(5) volatile atomic phi";

fn is_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "%@_.-".contains(letter)
}

/// Cuts text into words and the single characters between them.
fn tokens(text: &str) -> Vec<&str> {
    let (mut tokens, mut rest) = (Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let (token, after) =
            rest.split_at(rest.find(|letter| !is_word(letter)).unwrap_or(rest.len()).max(first.len_utf8()));
        tokens.push(token);
        rest = after;
    }
    tokens
}

fn damage(random: &mut Random, text: &str) -> String {
    let (mut tokens, words): (_, Vec<_>) = (tokens(text), WORDS.split(' ').collect());
    for _ in 0..random.pick(&[1, 1, 1, 2, 4]) {
        let (at, other) = (random.below(tokens.len()), random.below(tokens.len()));
        let Some(&token) = tokens.get(at) else { break };
        let alike = tokens
            .iter()
            .cycle()
            .skip(other)
            .take(tokens.len())
            .find(|other| other.chars().next() == token.chars().next() && **other != token);
        let (alike, end) = (alike.copied().unwrap_or(token), (at + random.below(40)).min(tokens.len()));
        match random.below(12) {
            0 => drop(tokens.drain(at..end)),
            1 => drop(tokens.splice(other..other, tokens[at..end].to_vec())),
            2 => tokens.truncate(at),
            3 => tokens.swap(at, other),
            4 => tokens.insert(at, random.pick(&words)),
            5 => tokens[at] = random.pick(&words),
            6..=8 => tokens[at] = alike,
            // Changing every occurrence keeps much of the input well typed, so that the passes see it too.
            choice => {
                let new = if choice == 9 { alike } else { random.pick(&words[..12]) };
                tokens.iter_mut().filter(|old| **old == token).for_each(|old| *old = new);
            }
        }
    }
    tokens.concat()
}

/// `None` if the compiler panics, hangs, or fails its own verifier.
fn is_accepted(text: String, options: Options) -> Option<bool> {
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let error = tdl_backend::compile(&text, &options).err();
        assert!(
            error.as_ref().is_none_or(|error| !error.render("input", &text).contains("error: after `")),
            "{error:?}"
        );
        sender.send(error.is_none())
    });
    receiver.recv_timeout(Duration::from_secs(120)).ok()
}

#[test]
fn damaged_input_is_compiled_or_refused() {
    let mut corpus: Vec<_> = fixtures()
        .into_iter()
        .map(|fixture| fixture.1)
        .chain((0..4).map(|seed| programs::program(seed).text))
        .collect();
    let (mut printing, mut reading) = (sm_90(), sm_90());
    (printing.stop_after, reading.run_pass) = (Some("infer-address-spaces".into()), Some("legalizer".into()));
    corpus.extend(fixtures().iter().map(|fixture| compile(&fixture.1, &printing)));
    let duration = Duration::from_secs(setting("TDL_FUZZ_SECONDS", 0));
    if let Some(llvm) = (!duration.is_zero()).then(tdl_testing::llvm_source).flatten() {
        let files = ["NVPTX", "Generic"]
            .iter()
            .flat_map(|folder| std::fs::read_dir(llvm.join("test/CodeGen").join(folder)))
            .flatten();
        let texts = files.filter_map(|file| std::fs::read_to_string(file.ok()?.path()).ok());
        let code = |text: String| {
            text.lines().filter(|line| !line.trim_start().starts_with(';')).collect::<Vec<_>>().join("\n")
        };
        corpus.extend(texts.map(code).filter(|text| text.len() < 8000));
    }
    let (mut random, start, mut count, mut accepted) = (Random(setting("TDL_SEED", 0)), Instant::now(), 0, 0);
    let mut failures = Vec::new();
    while (count < 2000 || start.elapsed() < duration) && failures.len() < 20 {
        let original = &corpus[random.below(corpus.len())];
        let (text, options) =
            (damage(&mut random, original), if original.starts_with("---") { reading.clone() } else { sm_90() });
        match is_accepted(text.clone(), options) {
            Some(is_accepted) => accepted += u64::from(is_accepted),
            None => {
                failures.push(std::env::temp_dir().join(format!("tdl-fuzz-{count}.ll")));
                std::fs::write(&failures[failures.len() - 1], &text).unwrap();
            }
        }
        count += 1;
    }
    println!("{count} inputs, of which {accepted} compiled");
    assert!(failures.is_empty(), "the compiler panics or hangs on {failures:?}");
    assert!(accepted > count / 50 && accepted < count);
}

//! Chains and nests of definitions give tables of linear size, or an error that names the limit.

use tdl::Parts;

use crate::describe;
use crate::model::messages;

const TARGET: &str = "include \"tdl/target.tdl\"\ndef Test : Target;\n";

/// `first`, which defines `N0`, and then `count` definitions in which `Previous` stands for the one before.
fn format_chain(first: &str, link: &str, count: usize) -> String {
    let links = (1..=count).map(|index| {
        format!(
            "def N{index} : {};\n",
            link.replace("Previous", &format!("N{}", index - 1)).replace("INDEX", &index.to_string())
        )
    });
    format!("{TARGET}{first}\n{}", links.collect::<String>())
}

#[track_caller]
fn assert_rejected(text: &str, expected: &str) {
    let messages = messages(text);
    assert!(
        messages.first().is_some_and(|first| first.contains(expected) && first.contains("test.tdl:")),
        "{:?}",
        messages.first()
    );
}

#[test]
fn a_chain_of_implied_features_takes_linear_space() {
    let count = 5000;
    let chain = format_chain("def N0 : SubtargetFeature<\"f0\">;", "SubtargetFeature<\"fINDEX\", [Previous]>", count);
    let text = format!(
        "{chain}def Other : SubtargetFeature<\"other\">; def : ExclusiveFeatures<[N10, Other]>; def : Processor<\"last\", [N{count}]>;"
    );
    let (description, messages) = describe(&text, Vec::new(), Parts::ALL, false);
    assert_eq!(messages, "");
    let target = description.target();
    assert!(target.core.pools().0.len() < 20 * count);
    let count_features = |processor, changes| {
        let subtarget = target.subtarget(processor, changes).unwrap();
        target.features().filter(|&(feature, _)| subtarget.has(feature)).count()
    };
    assert_eq!(count_features("last", ""), count + 1);
    assert_eq!(count_features("last", "-f100"), 100);
    assert_eq!(count_features("last", "+other"), 11);
    assert_eq!(count_features("", "+other,+f20"), 21);
}

#[test]
fn a_large_group_of_exclusive_features_takes_linear_space() {
    let count = 2000;
    let members: Vec<_> = (1..=count).map(|index| format!("N{index}")).collect();
    let text = format!(
        "{}def : ExclusiveFeatures<[{}]>;",
        format_chain("", "SubtargetFeature<\"fINDEX\">", count),
        members.join(", ")
    );
    let (description, _) = describe(&text, Vec::new(), Parts::ALL, false);
    let target = description.target();
    assert!(target.core.pools().0.len() < 20 * count);
    assert_eq!(target.subtarget("", "+f1,+f7").unwrap(), target.subtarget("", "+f7").unwrap());
}

#[test]
fn features_have_limits() {
    let first = "def N0 : SubtargetFeature<\"f0\">;";
    let scattered =
        format_chain(first, "SubtargetFeature<\"fINDEX\", [Previous]>; def : SubtargetFeature<\"gINDEX\">", 3000);
    assert_rejected(&scattered, "the implied features exceed the limit");
    let processors = format_chain("", "SubtargetFeature<\"fINDEX\">; def : Processor<\"pINDEX\">", 4100);
    assert_rejected(&processors, "4100 predicates exceed the limit");
}

#[test]
fn nested_operand_forms_have_limits() {
    let format_operands = |link, count| {
        let chain = format_chain("def N0 : UnsignedImmediate<4>;", link, count);
        format!(
            "{chain}def PUSH : Instruction<(outs), (ins N{count}:$value), \"push $value\"> {{ bits<8> value; bits<8> Inst = value; }}"
        )
    };
    let doubling = "Operand<i32, [Like<Previous>, Like<Previous>]>";
    assert_eq!(messages(&format_operands(doubling, 12)), [""; 0]);
    assert_rejected(&format_operands(doubling, 30), "the limit is 262144");
    assert_rejected(&format_operands("Operand<i32, [Like<Previous>]>", 2000), "nest over 32 deep");
}

#[test]
fn register_sets_have_a_limit() {
    let registers =
        "foreach n = 0...4999 in def R#n : Register<\"r\" # n>; def lo : SubRegIndex<8>; def hi : SubRegIndex<8, 8>;";
    let format_first =
        |count| format!("{registers} def N0 : RegisterClass<\"\", [i32], 32, (sequence \"R%u\", 1, {count})>;");
    let classes = format_chain(&format_first(4999), "RegisterClass<\"\", [i32], 32, (add Previous, R0)>", 2000);
    assert_rejected(&classes, "in total size");
    let tuples = format_chain(&format_first(4), "RegisterTuples<[lo, hi], [(add Previous), (rotl Previous, 1)]>", 60);
    assert_rejected(&tuples, "in total size");
}

#[test]
fn delegations_between_calling_conventions_have_limits() {
    let first = "def N0 : CallingConv<[CCIfInReg<CCAssignToStack<4, 4>>]>;";
    assert_rejected(
        &format_chain(first, "CallingConv<[CCDelegateTo<Previous>, CCDelegateTo<Previous>]>", 40),
        "more than 65536 actions",
    );
    assert_rejected(&format_chain(first, "CallingConv<[CCDelegateTo<Previous>]>", 300), "nests over 200 deep");
}

//! `tdl doc`, opened from `file://` in headless Chromium.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::{answer, edited_toy};

/// Writes a manual, and gives what `manual.js` sees when it searches, filters and clicks there.
fn browse(description: &str, flags: &[&str], steps: &Value) -> Option<Value> {
    let (chromium, folder) = (tdl_testing::tool("chromium")?, tempfile::tempdir().unwrap());
    answer(&[&["doc", description, "-o", folder.path().to_str().unwrap()], flags].concat(), "");
    let page = folder.path().join("index.html");
    let script = format!("<script>const STEPS = {steps};\n{}</script>", include_str!("manual.js"));
    fs::write(&page, fs::read_to_string(&page).unwrap() + &script).unwrap();

    let mut browser = Command::new(chromium);
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]);
    browser.args(["--disable-component-update", "--disable-sync", "--dump-dom", "--virtual-time-budget=60000"]);
    // Chromium does not start as root with its sandbox.
    #[cfg(unix)]
    browser.args((std::os::unix::fs::MetadataExt::uid(&fs::metadata(&page).unwrap()) == 0).then_some("--no-sandbox"));
    browser
        .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
        .arg(format!("file://{}", page.display()));
    let dump = String::from_utf8(browser.output().unwrap().stdout).unwrap();
    let seen = dump.split_once("SEEN ").and_then(|(_, rest)| rest.rsplit_once(" END")).expect(&dump).0;
    Some(serde_json::from_str(seen).expect(&dump))
}

#[test]
fn a_search_a_filter_and_a_click_lead_to_an_encoding() {
    let steps = json!({ "search": "v_min3_i", "processor": "tahiti" });
    let Some(seen) = browse("defs/amdgpu/amdgpu.tdl", &["--no-proofs"], &steps) else { return };
    assert_eq!((&seen["searched"], &seen["filtered"]), (&json!(["V_MIN3_I32", "V_MIN3_I16"]), &json!(["V_MIN3_I32"])));
    assert_eq!(seen["diagrams"], 1);
    assert!(seen["page"].as_str().unwrap().contains("smin"));
    assert!(seen["sourceLine"].as_str().unwrap().contains("V_MIN3_I32"));
    assert!(seen["unfolded"].as_str().unwrap().contains("bits"));
}

#[test]
fn description_text_stays_text() {
    let comment = "</script><img src=x> & <b>bold</b>";
    let toy = edited_toy(&[("The low half of a product.", comment)]);
    let Some(seen) = browse(toy.path().to_str().unwrap(), &[], &json!({ "search": "mul", "processor": "large" }))
    else {
        return;
    };
    assert!(seen["page"].as_str().unwrap().contains(comment));
}

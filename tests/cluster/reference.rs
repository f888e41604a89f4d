//! The docs say what the binary and the chart do today.

use std::collections::BTreeSet;

use harness::tools;
use serde_json::Value;

use crate::support::*;

fn read(path: &str) -> String {
    std::fs::read_to_string(tools::repository().join(path)).unwrap()
}

fn row(cells: &[&str]) -> String {
    cells.iter().map(|cell| format!("| {} ", cell.replace('|', "\\|"))).collect::<String>() + "|\n"
}

/// A command's summary, and a row for each of its flags.
fn help(command: &str) -> (String, Vec<String>) {
    let unwrapped = |it: &mut std::process::Command| _ = it.env("COLUMNS", "120");
    let text =
        harness::Running::start(hookcert(), &format!("{command} -h"), None, None, unwrapped).finish().succeeds().stdout;
    let mut entries: Vec<String> = Vec::new();
    for line in text.lines().filter(|line| line.starts_with("  ")) {
        match entries.last_mut() {
            Some(entry) if line.starts_with("        ") => *entry += &format!(" {}", line.trim()),
            _ => entries.push(line.trim().into()),
        }
    }
    let flags = entries.iter().filter(|entry| !entry.starts_with("-h")).map(|entry| entry.split_once("  ").unwrap());
    let rows = flags.map(|(flag, meaning)| row(&[&format!("`{flag}`"), &meaning.trim().replace('<', "\\<")]));
    (text.lines().next().unwrap().into(), rows.collect())
}

fn flags() -> String {
    let table =
        |rows: Vec<&String>| rows.into_iter().fold("| Flag | Meaning |\n|---|---|\n".to_owned(), |all, row| all + row);
    let ((_, global), (_, ensure)) = (help("version"), help("ensure"));
    let mut text = format!("### Any command\n\n{}", table(global.iter().collect()));
    let overview = offline("-h").stdout;
    let commands = overview.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    for command in commands.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help") {
        let (summary, all) = help(command);
        text += &format!("\n### `{command}`\n\n{summary}.");
        let is_like_ensure = command != "ensure" && all.iter().any(|row| row.contains("`--secret "));
        if is_like_ensure {
            let name = |row: &String| row.split(' ').nth(1).unwrap().trim_matches('`').to_owned();
            let lacking: Vec<_> =
                ensure.iter().map(name).filter(|it| !all.iter().map(name).any(|own| own == *it)).collect();
            let but = if lacking.is_empty() {
                String::new()
            } else {
                format!(" (but not `{}`)", lacking.join("`, `").replace("-o,", "--output"))
            };
            text += &format!(" It takes the flags of `ensure`{but}, and these.");
        }
        let own: Vec<_> =
            all.iter().filter(|row| !(global.contains(row) || is_like_ensure && ensure.contains(row))).collect();
        text += &if own.is_empty() { "\n".into() } else { format!("\n\n{}", table(own)) };
    }
    text
}

/// A row for each key of values.yaml that has a `# --` comment above it.
fn values() -> String {
    let yaml = read("manifests/helm/hookcert/values.yaml");
    let (defaults, lines) = (&documents(&yaml)[0], yaml.lines().collect::<Vec<_>>());
    let (mut text, mut parent, mut described) =
        ("| Value | Default | Meaning |\n|---|---|---|\n".to_owned(), "", BTreeSet::new());
    for pair in lines.windows(2).filter(|pair| !pair[1].trim().starts_with('#')) {
        let key = pair[1].split(':').next().unwrap();
        let path = key.strip_prefix("  ").map_or(key.into(), |key| format!("{parent}.{key}"));
        if !key.starts_with(' ') {
            parent = key;
        }
        if let Some(meaning) = pair[0].trim().strip_prefix("# -- ") {
            let default = defaults.pointer(&format!("/{}", path.replace('.', "/"))).unwrap();
            text += &row(&[&format!("`{path}`"), &format!("`{default}`"), meaning]);
            described.insert(parent);
        }
    }
    let schema: Value = serde_json::from_str(&read("manifests/helm/hookcert/values.schema.json")).unwrap();
    for keys in [defaults, &schema["properties"]] {
        // The schema admits `enabled` for a parent's `condition`. The chart never reads it.
        let keys = keys.as_object().unwrap().keys().map(String::as_str).filter(|key| *key != "enabled");
        assert_eq!(described, keys.collect());
    }
    text
}

#[test]
fn the_flags_and_values_are_current() {
    let mut current = read("docs/reference.md");
    for (name, text) in [("flags", flags()), ("values", values())] {
        let mark = format!("<!-- generated: {name} -->\n");
        let start = current.find(&mark).unwrap() + mark.len();
        current.replace_range(start..start + current[start..].find("<!-- end -->").unwrap(), &text);
    }
    if std::env::var_os("HOOKCERT_UPDATE_DOCS").is_some() {
        std::fs::write(tools::repository().join("docs/reference.md"), &current).unwrap();
    }
    assert!(read("docs/reference.md") == current, "out of date: HOOKCERT_UPDATE_DOCS=1 cargo test reference");
}

/// The text between the bars of one column, in each row of a section's tables.
fn column(page: &str, heading: &str, index: usize) -> Vec<String> {
    let page = read(page);
    let section = page.split(heading).nth(1).unwrap().split("\n## ").next().unwrap();
    section.lines().filter_map(|line| Some(line.split('|').nth(index)?.trim().into())).collect()
}

fn fields(prefix: &str, value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| fields(&format!("{prefix}[]"), item)).collect(),
        Value::Object(object) => {
            let path = |key| format!("{prefix}.{key}").trim_start_matches('.').to_owned();
            object
                .iter()
                .flat_map(|(key, value)| [vec![format!("`{}`", path(key))], fields(&path(key), value)].concat())
                .collect()
        }
        _ => Vec::new(),
    }
}

#[test]
fn every_json_field_and_reason_is_listed() {
    let cells = |index| column("docs/reference.md", "## The JSON report", index);
    let listed: BTreeSet<_> = cells(1).into_iter().filter(|cell| cell.starts_with('`')).collect();
    assert_eq!(listed, fields("", &installed().run("check -o json").json()).into_iter().collect());

    let codes = |path| {
        let source = read(path);
        let function = source.split("fn code(").nth(1).unwrap().split("\n}").next().unwrap();
        function.split('"').skip(1).step_by(2).map(|code| format!("`{code}`")).collect::<Vec<_>>()
    };
    let reasons = cells(2).into_iter().skip_while(|cell| cell != "Reasons").skip(2).collect::<Vec<_>>().join(", ");
    let known: BTreeSet<_> = ["src/plan/finding.rs", "src/pki/flaw.rs"].into_iter().flat_map(codes).collect();
    assert_eq!(known, reasons.split(", ").map(String::from).collect());
}

#[test]
fn every_text_under_troubleshooting_is_one_that_hookcert_prints() {
    let folders =
        ["cluster", "manifests", "plan", "report", "run"].map(|name| tools::repository().join("src").join(name));
    let files = folders.iter().flat_map(|folder| folder.read_dir().unwrap());
    let source: String = files.filter_map(|file| std::fs::read_to_string(file.unwrap().path()).ok()).collect();
    let source = source.split_whitespace().filter(|word| *word != "\\").collect::<Vec<_>>().join(" ");
    let texts = column("docs/troubleshooting.md", "## From hookcert", 1);
    assert!(texts.len() > 20);
    for text in &texts[2..] {
        assert!(source.contains(text.trim_matches(['`', ' '])), "{text}");
    }
}

//! The docs say what the binary and the chart do today.

use std::collections::BTreeSet;

use harness::tools;
use serde_json::Value;

use crate::support::*;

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
        if command == "convert" {
            assert_eq!(all, help("manifests").1);
            text += &format!("\n### `convert`\n\n{summary}. It takes the flags of `manifests`.\n");
            continue;
        }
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
    for (page, text) in [("docs/reference.md", flags()), ("manifests/helm/hookcert/README.md", values())] {
        let (mut current, mark) = (read(page), "<!-- generated -->\n");
        let start = current.find(mark).unwrap() + mark.len();
        current.replace_range(start..start + current[start..].find("<!-- end -->").unwrap(), &text);
        if std::env::var_os("HOOKCERT_UPDATE_DOCS").is_some() {
            std::fs::write(tools::repository().join(page), &current).unwrap();
        }
        assert!(read(page) == current, "{page} is out of date: HOOKCERT_UPDATE_DOCS=1 cargo test reference");
    }
}

fn fields(prefix: &str, value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| fields(&format!("{prefix}[]"), item)).collect(),
        Value::Object(object) => {
            let path = |key| format!("{prefix}.{key}").trim_start_matches('.').to_owned();
            object.iter().flat_map(|(key, value)| [vec![path(key)], fields(&path(key), value)].concat()).collect()
        }
        _ => Vec::new(),
    }
}

#[test]
fn every_json_field_is_listed() {
    let app = crate::scan::with_pod();
    app.run("ensure").succeeds();
    for (heading, run) in [
        ("## The JSON report", app.run("check -o json")),
        ("## The report of `scan`", app.run_line(&format!("scan -o json {}", app.name))),
    ] {
        let printed =
            fields("", &run.succeeds().json()).into_iter().filter(|it| !it.starts_with("servers[].certificate."));
        assert_eq!(documented(heading, 1), printed.collect());
    }
}

/// Every file under `src`, with its long texts joined up again.
fn source() -> String {
    let mut command = std::process::Command::new("find");
    let text =
        tools::run(command.arg(tools::repository().join("src")).args(["-name", "*.rs", "-exec", "cat", "{}", "+"]));
    text.split_whitespace().filter(|word| *word != "\\").collect::<Vec<_>>().join(" ")
}

/// `reasons.rs` shows that each listed reason is real. This shows that no code is unlisted.
#[test]
fn every_code_in_the_source_is_listed() {
    let source = source();
    let quoted = |text: &str| text.split('"').skip(1).step_by(2).map(String::from).collect::<Vec<_>>();
    let of_functions = source.split("fn code(").skip(1).flat_map(|rest| quoted(rest.split("} }").next().unwrap()));
    let of_rules = source.split("code: \"").skip(1).map(|rest| rest.split('"').next().unwrap().to_owned());
    let listed = &documented("### Reasons", 2) | &documented("### Warning codes", 1);
    assert_eq!(of_functions.chain(of_rules).collect::<BTreeSet<_>>(), listed);
}

#[test]
fn every_text_under_troubleshooting_is_one_that_hookcert_prints() {
    let (source, texts) = (source(), column("docs/troubleshooting.md", "## hookcert fails or warns", 1));
    assert!(texts.len() > 20);
    for text in &texts[2..] {
        assert!(source.contains(text.trim_matches(['`', ' '])), "{text}");
    }
}

#[test]
fn every_link_in_the_docs_leads_somewhere() {
    let pages = tools::repository().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let others = ["README.md", "CONTRIBUTING.md", "SECURITY.md", "manifests/helm/hookcert/README.md"];
    for page in pages.chain(others.map(|name| tools::repository().join(name))) {
        let text = std::fs::read_to_string(&page).unwrap();
        for link in text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let slug = |line: &str| {
                line.trim_start_matches(['#', ' ']).to_lowercase().replace(['`', ',', '\''], "").replace(' ', "-")
            };
            let has_anchor = || {
                std::fs::read_to_string(&file)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && slug(line) == anchor)
            };
            assert!(file.exists() && (anchor.is_empty() || has_anchor()), "{}: {link}", page.display());
        }
    }
}

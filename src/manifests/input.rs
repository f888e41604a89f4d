//! A user's manifests, as a flat list of objects.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;
use serde_saphyr::options::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

const MAX_BYTES: usize = 64 << 20;
const MAX_DEPTH: usize = 128;
const MAX_NODES: usize = 8_000_000;
const MAX_ALIAS_EXPANSION: usize = 250_000;

pub struct Input {
    objects: Vec<Value>,
}

impl Input {
    pub fn read(files: &[PathBuf]) -> Result<Self> {
        let mut objects = Vec::new();
        for file in files {
            let name = if file == "-" { "stdin".into() } else { file.display().to_string() };
            let bytes = bytes_of(file).with_context(|| format!("cannot read {name}"))?;
            ensure!(bytes.len() <= MAX_BYTES, "{name} is larger than 64 MiB. Pass only the webhook's own manifests");
            let (text, ..) = encoding_rs::UTF_8.decode(&bytes); // or UTF-16, after its BOM
            documents(&name, &text)?.into_iter().for_each(|document| flatten(document, &mut objects));
        }
        Ok(Self { objects })
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = &Value> {
        self.objects.iter()
    }

    /// An object with no namespace goes wherever `kubectl -n` says, so it may be in any.
    pub(super) fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Value> {
        self.objects().filter(move |object| object["metadata"]["namespace"].as_str().is_none_or(|it| it == namespace))
    }

    pub(super) fn find(&self, kind: &str, namespace: &str, name: &str) -> Option<&Value> {
        self.in_namespace(namespace).find(|object| object["kind"] == kind && name_of(object) == name)
    }

    pub(super) fn twin_of(&self, object: &Value) -> Option<&Value> {
        self.find(text(&object["kind"]), text(&object["metadata"]["namespace"]), name_of(object))
    }
}

fn bytes_of(file: &Path) -> std::io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if file == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(file)?) };
    let mut bytes = Vec::new();
    source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn documents(name: &str, text: &str) -> Result<Vec<Value>> {
    // kubectl also takes one JSON object after another, which is not YAML.
    if let Ok(documents) = serde_json::Deserializer::from_str(text).into_iter().collect() {
        return Ok(documents);
    }
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_NODES,
            max_total_scalar_bytes: MAX_BYTES,
            max_total_comment_bytes: MAX_BYTES,
            max_buffered_comment_events: MAX_NODES,
            max_recorded_anchor_events: MAX_ALIAS_EXPANSION,
            max_events: usize::MAX,
            max_documents: usize::MAX,
            max_merge_keys: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIAS_EXPANSION },
        duplicate_keys: DuplicateKeyPolicy::LastWins, // rendered charts are full of them
        strict_booleans: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        reject_unsupported_tags: false,
        with_snippet: false, // the line may hold a key
    };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let line = error.location().map(|place| format!(":{}", place.line())).unwrap_or_default();
        let cause = error.to_string();
        if ["budget", "limit"].iter().any(|word| cause.contains(word)) {
            anyhow!(
                "{name}{line}: past the limit of {MAX_DEPTH} levels, {MAX_NODES} values, 64 MiB or \
                 {MAX_ALIAS_EXPANSION} values from aliases ({cause}). Pass only the webhook's own manifests"
            )
        } else {
            anyhow!("{name}{line}: broken YAML: {cause}. If it is a template, render it first")
        }
    })
}

fn flatten(mut document: Value, objects: &mut Vec<Value>) {
    if text(&document["kind"]).ends_with("List") && document["items"].is_array() {
        document = document["items"].take();
    }
    match document {
        Value::Array(items) => items.into_iter().for_each(|item| flatten(item, objects)),
        Value::Object(_) => objects.push(document),
        _ => {}
    }
}

/// Empty unless it is a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Empty unless it is a list.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn describe(object: &Value) -> String {
    format!("{} {}", text(&object["kind"]), name_of(object))
}

/// The pod template of a workload or a Job, or a Pod itself. Null for anything else.
pub fn pod_of(object: &Value) -> &Value {
    if object["kind"] == "Pod" { object } else { &object["spec"]["template"] }
}

//! Storm's Flux files as topologies to place.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::{Input, Object, listed, plain_name};
use crate::api::json::Count;
use crate::api::placement::component::{ComponentBody, ComponentKind};
use crate::api::placement::enums::{Grouping, Shuffle};
use crate::api::placement::topology::{StreamBody, TopologyBody};
use crate::types::finding::{Finding, FindingCode, Severity};
use crate::types::refusal::Refusal;

/// A file that is only included may have any one of these. A workflow has none.
const FIELDS: [&str; 7] = ["spouts", "bolts", "streams", "topologySource", "includes", "components", "config"];
const MAX_INCLUDES: usize = 100;
/// The most spouts, bolts and streams of a topology, together.
const MAX_PARTS: usize = 20_000;

pub fn is_flux(document: &Object) -> bool {
    !document.contains_key("tasks") && FIELDS.iter().any(|field| document.contains_key(*field))
}

/// A topology for each file that no other includes. `values` are for `${name}`.
pub fn topologies(
    files: &[(&Input, Object)],
    values: &BTreeMap<String, Json>,
    findings: &mut Vec<Finding>,
) -> Result<Vec<TopologyBody>, Refusal> {
    if files.len() > MAX_INCLUDES {
        return Err(Refusal::too_large("file_too_complex", format!("send at most {MAX_INCLUDES} Flux files at once")));
    }
    let is_included = |input: &Input| {
        let mut includers = files.iter().filter(|(other, _)| other.name != input.name);
        includers.any(|(_, flux)| includes(flux).any(|(name, _)| name == input.file_name()))
    };
    let mut topologies = Vec::new();
    for (input, flux) in files.iter().filter(|(input, _)| !is_included(input)) {
        let (mut whole, mut missing) = (flux.clone(), Vec::new());
        for (name, overrides) in includes(flux).collect::<BTreeMap<_, _>>() {
            match files.iter().find(|(other, _)| other.file_name() == name) {
                Some((_, part)) => include(&mut whole, part, overrides),
                None => missing.push(name),
            }
        }
        if !missing.is_empty() {
            let message = format!("these included files were not sent, and are left out: {}", listed(&missing));
            findings.push(
                Finding::new(Severity::Warning, FindingCode::MissingFile, message).with_fix("send them in one form"),
            );
        }
        let flux = Flux { document: whole.into(), values };
        topologies.push(flux.topology(input, findings).map_err(input.about())?);
    }
    Ok(topologies)
}

/// The name of each file, and whether it overrides.
fn includes(flux: &Object) -> impl Iterator<Item = (&str, bool)> {
    let entries = flux.get("includes").map_or(&[][..], items).iter().take(MAX_INCLUDES);
    entries.filter_map(|entry| Some((entry["file"].as_str()?.rsplit('/').next()?, entry["override"] == true)))
}

/// As Flux does: settings merge by key and components by id, and streams add up.
fn include(whole: &mut Object, part: &Object, overrides: bool) {
    for (field, theirs) in part {
        let ours = whole.entry(field).or_insert(Json::Null);
        match (field.as_str(), ours, theirs) {
            ("streams", Json::Array(ours), Json::Array(theirs)) => ours.extend_from_slice(theirs),
            (_, Json::Array(ours), Json::Array(theirs)) => {
                let places: BTreeMap<String, usize> = ours.iter().map(|it| it["id"].to_string()).zip(0..).collect();
                for component in theirs {
                    match places.get(&component["id"].to_string()) {
                        Some(&place) if overrides => ours[place] = component.clone(),
                        Some(_) => {}
                        None => ours.push(component.clone()),
                    }
                }
            }
            (_, Json::Object(ours), Json::Object(theirs)) => {
                let taken: Object =
                    theirs.clone().into_iter().filter(|(key, _)| overrides || !ours.contains_key(key)).collect();
                ours.extend(taken);
            }
            (_, ours, theirs) if overrides || ours.is_null() => *ours = theirs.clone(),
            _ => {}
        }
    }
}

fn items(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn count(number: f64) -> Count {
    Count(number as u32)
}

struct Flux<'a> {
    document: Json,
    values: &'a BTreeMap<String, Json>,
}

impl Flux<'_> {
    fn topology(&self, input: &Input, findings: &mut Vec<Finding>) -> Result<TopologyBody, Refusal> {
        if ["spouts", "bolts", "streams"].iter().map(|field| items(&self.document[field]).len()).sum::<usize>()
            > MAX_PARTS
        {
            let message = format!("a topology has at most {MAX_PARTS} spouts, bolts and streams");
            return Err(Refusal::too_large("file_too_complex", message));
        }
        let mut components = Vec::new();
        for (field, kind) in [("spouts", ComponentKind::Spout), ("bolts", ComponentKind::Bolt)] {
            for (index, component) in items(&self.document[field]).iter().enumerate() {
                components.push(self.component(component, kind).map_err(|no| no.within(index).within(field))?);
            }
        }
        if components.is_empty() {
            let cause = match self.document["topologySource"]["className"].as_str() {
                Some(class) => {
                    format!("the topology is built by the Java class `{class:.200}`, so there is no graph to import")
                }
                None => "the file has no spouts and no bolts".to_owned(),
            };
            return Err(Refusal::wrong("no_topology", cause));
        }
        let stream = |(index, stream)| self.stream(stream, findings).map_err(|no| no.within(index).within("streams"));
        let streams: Vec<StreamBody> =
            items(&self.document["streams"]).iter().enumerate().map(stream).collect::<Result<_, _>>()?;
        let name = self.text(&self.document, "name")?.or(input.stem().map(str::to_owned));
        let workers = self.setting("topology.workers")?.unwrap_or(1.0);
        let is_even = self.text(&self.document["config"], "topology.disable.loadaware.messaging");
        let is_even =
            is_even.map_err(|refusal| refusal.within("config"))?.is_some_and(|it| it.eq_ignore_ascii_case("true"));
        Ok(TopologyBody {
            name: plain_name(name.as_deref().unwrap_or("topology")),
            workers: Some(count(workers)),
            // Unless told otherwise, Storm runs one acker for each worker.
            ackers: Some(count(self.setting("topology.acker.executors")?.unwrap_or(workers))),
            shuffle: Some(if is_even { Shuffle::Even } else { Shuffle::LoadAware }),
            priority: self.setting("topology.priority")?.map(count),
            worker_heap_mb: self.setting("topology.worker.max.heap.size.mb")?,
            queue_tuples: self.setting("topology.executor.receive.buffer.size")?.map(count),
            max_spout_pending: self.setting("topology.max.spout.pending")?.filter(|limit| *limit >= 1.0).map(count),
            components,
            streams,
            ..TopologyBody::default()
        })
    }

    fn component(&self, component: &Json, kind: ComponentKind) -> Result<ComponentBody, Refusal> {
        /// Storm's default.
        const ON_HEAP_MB: f64 = 128.0;
        let own_or = |field, setting| Ok::<_, Refusal>(self.number(component, field)?.or(self.setting(setting)?));
        let on_heap = own_or("onHeapMemoryLoad", "topology.component.resources.onheap.memory.mb")?;
        let off_heap = own_or("offHeapMemoryLoad", "topology.component.resources.offheap.memory.mb")?;
        // Nimbus caps the tasks, and then runs no more executors than there are tasks.
        let max_tasks = self.setting("topology.max.task.parallelism")?.unwrap_or(f64::INFINITY);
        let tasks = own_or("numTasks", "topology.tasks")?.map(|tasks| tasks.min(max_tasks));
        let parallelism = self.number(component, "parallelism")?.unwrap_or(1.0).min(tasks.unwrap_or(max_tasks));
        Ok(ComponentBody {
            id: self.required(component, "id")?,
            kind,
            parallelism: Some(count(parallelism)),
            tasks: tasks.map(count),
            cpu: own_or("cpuLoad", "topology.component.cpu.pcore.percent")?,
            memory_mb: on_heap.or(off_heap).map(|_| on_heap.unwrap_or(ON_HEAP_MB) + off_heap.unwrap_or_default()),
            ..ComponentBody::default()
        })
    }

    fn stream(&self, stream: &Json, findings: &mut Vec<Finding>) -> Result<StreamBody, Refusal> {
        let (from, to) = (self.required(stream, "from")?, self.required(stream, "to")?);
        let stated = self.required(&stream["grouping"], "type").map_err(|no| no.within("grouping"))?.to_lowercase();
        let class = stream["grouping"]["customClass"]["className"].as_str().unwrap_or_default();
        let grouping = match stated.as_str() {
            "custom" if class.ends_with("PartialKeyGrouping") => Grouping::PartialKey,
            "custom" => {
                let message = format!("the custom grouping from `{from}` to `{to}` is taken to spread tuples evenly");
                findings.push(Finding::new(Severity::Info, FindingCode::CustomGrouping, message));
                Grouping::Fields
            }
            // Storm's `none` picks any receiver at random. Like `fields`, and unlike a shuffle, it ignores locality.
            "none" | "fields" => Grouping::Fields,
            "all" => Grouping::All,
            "direct" => Grouping::Direct,
            "global" => Grouping::Global,
            "local_or_shuffle" => Grouping::LocalOrShuffle,
            "shuffle" => Grouping::Shuffle,
            other => {
                let message = format!("Flux has no grouping `{other:.60}`");
                return Err(Refusal::wrong("invalid_value", message).within("type").within("grouping"));
            }
        };
        Ok(StreamBody { from, to, grouping: Some(grouping), tuple_bytes: None, share: None })
    }

    fn setting(&self, key: &str) -> Result<Option<f64>, Refusal> {
        self.number(&self.document["config"], key).map_err(|refusal| refusal.within("config"))
    }

    /// Flux writes -1 for one that is not set.
    fn number(&self, object: &Json, field: &str) -> Result<Option<f64>, Refusal> {
        let Some(text) = self.text(object, field)? else { return Ok(None) };
        let wrong = || Refusal::wrong("invalid_value", format!("expected a number, not `{text:.60}`")).within(field);
        Ok(Some(text.trim().parse::<f64>().ok().filter(|it| it.is_finite()).ok_or_else(wrong)?).filter(|it| *it >= 0.0))
    }

    fn required(&self, object: &Json, field: &str) -> Result<String, Refusal> {
        let missing = || Refusal::wrong("missing_field", format!("the field `{field}` is missing")).within(field);
        self.text(object, field)?.ok_or_else(missing)
    }

    /// With each `${name}` filled in. Only the fields that are read need a value.
    fn text(&self, object: &Json, field: &str) -> Result<Option<String>, Refusal> {
        const LONGEST: usize = 4096;
        let spelled = |value: &Json| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let Some(stated) = object.get(field).filter(|value| !value.is_null()).map(spelled) else { return Ok(None) };
        let mut pieces = stated.split("${");
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for (name, rest) in pieces.map(|piece| piece.split_once('}').unwrap_or((piece, ""))) {
            let value = self.values.get(name).ok_or_else(|| {
                let message = format!("`${{{name:.60}}}` has no value; give it with `param={name:.60}=…`");
                Refusal::wrong("missing_parameter", message).within(field)
            })?;
            text.extend([&*spelled(value), rest]);
            if text.len() > LONGEST {
                return Err(Refusal::wrong("invalid_value", format!("expected at most {LONGEST} bytes")).within(field));
            }
        }
        Ok(Some(text))
    }
}

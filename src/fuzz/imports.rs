//! The target of every import. What it answers must be accepted by the routes that it is meant for.

use serde_json::json;

use super::queries::{SHOPS, in_context};
use super::{named_files, spooled};
use crate::api::cluster::ClusterBody;
use crate::api::import::{ImportAnswer, ImportFormat, ImportParameters};
use crate::api::json;
use crate::api::observation::ObservationsRequest;
use crate::api::table::DeclaredTable;
use crate::api::workflow::WorkflowRequest;
use crate::cluster::Cluster;
use crate::formats::Source;
use crate::import::{Import, Input};
use crate::planner::Context;
use crate::service::planning;
use crate::types::limits::Limits;
use crate::types::refusal::Refusal;

pub fn import(input: &[u8]) -> Result<(), Refusal> {
    let files: Vec<_> = named_files(input).into_iter().map(|(name, bytes)| (name, spooled(&bytes))).collect();
    let inputs = files.iter().map(|(name, file)| Input {
        name: name.clone(),
        source: Source::whole(file.path()).unwrap(),
        limits: Limits::default(),
    });
    let inputs: Vec<Input> = inputs.collect();
    let parameters = ImportParameters { param: vec!["year=2025".into()], tests: true, ..ImportParameters::default() };
    in_context(&SHOPS[0], &Cluster::default(), |context| {
        let import = Import::read(&inputs, &parameters, context.limits, context.cancel)?;
        import.table_names(context.limits, context.cancel);
        let answer = import.answer(context)?;
        match send_on(&answer, context) {
            // A workflow that was given as one is only passed on.
            Err(refusal) if answer.format != ImportFormat::Workflow => panic!("{refusal}, in {}", json::write(&answer)),
            outcome => outcome,
        }
    })
}

fn send_on(answer: &ImportAnswer, context: &Context) -> Result<(), Refusal> {
    for table in answer.tables.values() {
        json::from_value::<DeclaredTable>(json!(table))?.to_table()?;
    }
    if let Some(cluster) = &answer.cluster {
        json::from_value::<ClusterBody>(json!(cluster))?.to_cluster()?;
    }
    if let Some(observations) = &answer.observations {
        json::from_value::<ObservationsRequest>(json!({"observations": observations}))?;
    }
    if let Some(workflow) = &answer.workflow {
        let workflow: WorkflowRequest = json::from_value(json!(workflow))?;
        planning::check(&workflow.parse(context.limits, context.cancel)?, context)?;
    }
    Ok(())
}

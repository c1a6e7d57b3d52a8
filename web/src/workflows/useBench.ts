import { useMemo } from "preact/hooks";
import { v1 } from "../api/client";
import { useApi } from "../api/hooks";
import type { PlanAnswer, StoredWorkflow } from "../api/types";
import { useDraft } from "../drafts/useDraft";
import { toText } from "../lib/json";
import { platformPalette } from "../lib/palette";
import { type Edit, impliedEdges, readWorkflow, statedEdges } from "./workflow";

export const DRY_RUN = `${v1("workflows")}?dry_run=true`;

export type Bench = ReturnType<typeof useBench>;

/** A workflow's text and the plan that follows it. A stored workflow keeps its stored plan until it is edited. */
export function useBench(address: string, original: string, stored?: StoredWorkflow) {
  const draft = useDraft(address, original);
  const { text, isEdited } = draft;
  const isStored = stored !== undefined && !isEdited;
  const live = useApi<PlanAnswer>(isStored ? undefined : DRY_RUN, { body: text });

  const showsLive = !isStored && live.data !== undefined;
  const answer = showsLive ? live.data : stored?.plan && (stored as PlanAnswer);
  const plannedText = showsLive ? (live.answered ?? text) : original;
  const steps = answer?.plan.steps;

  const current = useMemo(() => readWorkflow(text), [text]);
  const planned = useMemo(() => readWorkflow(plannedText), [plannedText]);
  const workflow = current ?? planned;
  const implied = useMemo(() => (planned && steps ? impliedEdges(planned, steps) : []), [planned, steps]);

  return {
    draft,
    isStored,
    /** The text's or, while that is unreadable, the one that was planned. */
    workflow,
    /** The workflow to which `answer` belongs: the last that the server accepted. */
    planned,
    answer,
    /** Why the text as it stands has no plan. */
    problem: isStored ? (stored.error ?? undefined) : live.loading ? undefined : live.problem,
    isPlanning: isStored ? ["queued", "running"].includes(stored.status) : live.loading,
    retry: live.reload,
    edges: useMemo(() => [...(workflow ? statedEdges(workflow) : []), ...implied], [workflow, implied]),
    /** The edges that follow from SQL and `reads`. */
    implied,
    colours: useMemo(() => platformPalette(steps ?? []), [steps]),
    /** Not while the text is unreadable, since that would discard what was typed. */
    edit: current && ((edit: Edit, field?: string) => draft.set(toText(edit(current)), field)),
  };
}

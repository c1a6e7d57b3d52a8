import type { Finding, PlanAnswer, Verdict } from "../api/types";
import { bytes, count, interval, plural, seconds } from "../lib/format";
import { selectTask } from "../lib/route";
import { Stat, StateIcon } from "../ui/display";
import { Findings } from "../ui/Findings";

const VERDICTS: Record<Verdict, [title: string, meaning: string]> = {
  fits: ["Fits", "Nothing stands in its way"],
  slow: ["Slow", "It ends, but spills or leaves cores idle"],
  at_risk: ["At risk", "A limit lies inside an estimate's interval"],
  fails: ["Fails", "It will not finish as it stands"],
  unknown: ["Unknown", "Something that decides it is missing"],
};

interface Props {
  answer: PlanAnswer;
  /** The text has changed since, and has no plan of its own. */
  isOutdated: boolean;
  onApply?: (finding: Finding) => void;
}

export function Summary({ answer: { verdict, findings, plan }, isOutdated, onApply }: Props) {
  const [title, meaning] = VERDICTS[verdict];
  const { kahn } = plan.baselines;
  const untimed = plan.steps.filter((step) => step.seconds === null).length;
  const spread = plan.seconds_high > plan.seconds_low ? `80%: ${interval(plan)}` : undefined;
  const limit = plan.memory_limit_bytes == null ? undefined : `Limit: ${bytes(plan.memory_limit_bytes)}`;
  return (
    <section class="card" aria-label="Verdict">
      {isOutdated && <p class="banner">This is the last plan that the server could make.</p>}
      <div class="summary">
        <div class="verdict">
          <StateIcon state={verdict} size={28} />
          <div>
            <h2>{title}</h2>
            <p class="muted">{meaning}</p>
          </div>
        </div>
        <dl class="stats">
          <Stat label="Time" note={untimed > 0 ? `Leaves out ${plural(untimed, "task")}` : spread}>
            {seconds(untimed === plan.steps.length ? null : plan.seconds)}
          </Stat>
          <Stat label="Peak memory" note={limit ?? `Kahn's order: ${bytes(kahn.peak_bytes)}`}>
            {bytes(plan.spill?.peak_bytes ?? plan.peak_bytes)}
          </Stat>
          <Stat label="Switches" note={`Kahn's order: ${count(kahn.switches)}`}>
            {count(plan.switches)}
          </Stat>
        </dl>
      </div>
      <Findings findings={findings} onSelect={selectTask} onApply={onApply} />
    </section>
  );
}

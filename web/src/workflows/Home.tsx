import { Plus, Workflow } from "lucide-preact";
import { v1 } from "../api/client";
import type { WorkflowEntry } from "../api/types";
import { openDraft } from "../drafts/storage";
import { DraftList } from "../drafts/views";
import { moment, plain } from "../lib/format";
import { toText } from "../lib/json";
import { go, href } from "../lib/route";
import { Listing } from "../ui/DataTable";
import { Badge } from "../ui/display";
import { Examples } from "../ui/Examples";
import { Importer } from "../ui/Importer";
import { Card, Heading } from "../ui/layout";
import { Empty } from "../ui/states";
import { EXAMPLES } from "./examples";
import { addTask } from "./workflow";

function startAfresh() {
  const text = toText(addTask("task_1")({ name: "untitled", tasks: [] }));
  go(`${openDraft("workflows", { text })}?edit=1&task=task_1`);
}

export function Home({ query }: { query: URLSearchParams }) {
  return (
    <div class="page">
      <Heading title="Workflows">
        <button onClick={startAfresh}>
          <Plus size={15} />
          New workflow
        </button>
      </Heading>
      <p class="lead">See a workflow's order, time and memory before anything runs. Open an example, or your own.</p>
      <Examples section="workflows" examples={EXAMPLES} />
      <Importer title="Drop a file here, or choose one">
        A workflow in JSON or YAML, a dbt manifest with its catalog, a SQL script, or a Spark event log
      </Importer>
      <DraftList section="workflows" nameOf={({ name }) => plain(name)} />
      <Card title="Submitted">
        <Listing<WorkflowEntry>
          label="Submitted workflows"
          path={v1("workflows")}
          cursor={query.get("cursor")}
          columns={[
            { title: "Name", kind: "wide", cell: ({ id, name }) => <a href={href(["workflows", id])}>{name ?? id}</a> },
            { title: "Verdict", cell: ({ verdict, status }) => <Badge state={verdict ?? status} /> },
            { title: "Submitted", cell: ({ created_at }) => moment(created_at) },
          ]}
          empty={
            <Empty icon={Workflow} title="No workflow yet">
              Those that you submit, here or through the API, are listed here.
            </Empty>
          }
        />
      </Card>
    </div>
  );
}

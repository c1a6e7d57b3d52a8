import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { send, v1 } from "../api/client";
import { useAction } from "../api/hooks";
import type { Imported } from "../api/types";
import { type Opened, openDraft } from "../lib/drafts";
import { plural, words } from "../lib/format";
import { parseExactly, readObject, toText } from "../lib/json";
import { go, href } from "../lib/route";
import { onFreshNodes } from "../storm/request";
import { DropZone } from "./DropZone";
import { Findings } from "./Findings";
import { Loading, ProblemNote } from "./states";

const LARGEST_REQUEST_BYTES = 64 << 20;

const open = (section: "workflows" | "storm", opened: Opened) => go(href([section, "drafts", openDraft(opened)]));

/** Opens the view that suits the files, or returns what they hold if none does. */
async function openFiles(files: File[]): Promise<Imported | undefined> {
  // A request is opened as it stands: if it is wrong, the editor shows where.
  const [only] = files.length === 1 ? files : [];
  const text = only && only.size <= LARGEST_REQUEST_BYTES ? await only.text() : "";
  const request = readObject(text);
  if (Array.isArray(request?.tasks)) return void open("workflows", { text });
  if (Array.isArray(request?.topologies) && request.nodes) return void open("storm", { text });

  const body = new FormData();
  files.forEach((file) => body.append("file", file));
  const imported = await send<Imported>({ method: "POST", path: v1("imports"), body, parse: parseExactly });
  const { workflow, topologies, findings } = imported;
  if (workflow) return void open("workflows", { text: toText(workflow), findings });
  if (topologies?.length) return void open("storm", { text: toText(onFreshNodes(topologies)), findings });
  return imported;
}

export function Importer({ title, children }: { title: string; children: ComponentChildren }) {
  const action = useAction();
  const [other, setOther] = useState<Imported>();
  const tables = Object.entries(other?.tables ?? {});
  const storeTables = async () => {
    for (const [name, table] of tables) {
      await send({ method: "PUT", path: v1("tables", name), body: JSON.stringify(table) });
    }
    go(href(["tables"]));
  };
  const take = (files: File[]) => {
    setOther(undefined);
    action.run(() => openFiles(files).then(setOther));
  };
  return (
    <>
      <DropZone title={title} onFiles={take}>
        {children}
      </DropZone>
      {action.busy && <Loading>Reading…</Loading>}
      <ProblemNote problem={action.problem} />
      {other && (
        <div class="card">
          <div class="card-head">
            <p role="status">
              Read as {words(other.format)}: nothing to plan, and the statistics of {plural(tables.length, "table")}
              {tables.length > 0 && ` (${tables.map(([name]) => name).join(", ")})`}.
            </p>
            {tables.length > 0 && (
              <div class="actions">
                <button onClick={() => action.run(storeTables)}>Store the statistics</button>
              </div>
            )}
          </div>
          <Findings findings={other.findings} />
        </div>
      )}
    </>
  );
}

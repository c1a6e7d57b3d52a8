import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { send, v1 } from "../api/client";
import { useAction } from "../api/hooks";
import type { Imported } from "../api/types";
import { type Opened, openDraft, type Section } from "../drafts/storage";
import { parseExactly, readObject, toText } from "../lib/json";
import { go } from "../lib/route";
import { onFreshNodes } from "../storm/request";
import { ImportedTables } from "../tables/ImportedTables";
import { DropZone } from "./DropZone";
import { Loading, ProblemNote } from "./states";

const LARGEST_REQUEST_BYTES = 64 << 20;

const open = (section: Section, opened: Opened) => go(openDraft(section, opened));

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
  if (topologies?.length)
    return void open("storm", { text: toText(onFreshNodes(topologies)), findings, isClusterAssumed: true });
  return imported;
}

export function Importer({ title, children }: { title: string; children: ComponentChildren }) {
  const action = useAction();
  const [other, setOther] = useState<Imported>();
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
      {other && <ImportedTables imported={other} />}
    </>
  );
}

import { useRef, useState } from "preact/hooks";
import { send, v1 } from "../api/client";
import { useAction } from "../api/hooks";
import type { UploadAnswer } from "../api/types";
import { bytes, percent, plural, sum } from "../lib/format";
import { href } from "../lib/route";
import { onSubmit } from "../ui/controls";
import { Message, StateIcon } from "../ui/display";
import { DropZone } from "../ui/DropZone";
import { Field } from "../ui/Field";
import { ProblemNote } from "../ui/states";

/** `Orders 2025.csv.gz` as `orders_2025`. */
const tableName = (file: string) =>
  (file.split(".")[0] ?? "").toLowerCase().replace(/[^\p{L}\p{N}_]+/gu, "_") || "table";

interface Props {
  /** The table that the files are added to. Without one, the user names the table that they make. */
  table?: string;
  onStored: () => void;
}

export function Uploader({ table, onStored }: Props) {
  const [chosen, setChosen] = useState<{ files: File[]; name: string }>();
  const [sent, setSent] = useState(0);
  const [stored, setStored] = useState<UploadAnswer>();
  const abort = useRef<AbortController>(null);
  const action = useAction();

  const upload = async (files: File[], name: string) => {
    const { signal } = (abort.current = new AbortController());
    let done = 0;
    setSent(0);
    try {
      for (const file of files) {
        const onProgress = (share: number) => setSent(done + share * file.size);
        const method = table === undefined && file === files[0] ? "PUT" : "POST";
        setStored(await send({ method, path: v1("tables", name, "data"), body: file, signal, onProgress }));
        done += file.size;
      }
    } finally {
      // After a failure too: sending the same files again would count the earlier ones twice.
      if (done > 0 || table !== undefined) setChosen(undefined);
      onStored();
    }
  };
  const choose = (files: File[]) => {
    if (action.busy) return;
    setStored(undefined);
    setChosen({ files, name: table ?? tableName(files[0]?.name ?? "") });
    if (table !== undefined) action.run(() => upload(files, table));
  };

  const total = sum(chosen?.files.map(({ size }) => size) ?? []);
  const what = chosen?.files.length === 1 ? chosen.files[0]?.name : plural(chosen?.files.length ?? 0, "file");
  return (
    <>
      <DropZone
        title={table ? "Add files to this table" : "Drop a table's files here, or choose them"}
        onFiles={choose}
      >
        Parquet, CSV or JSON Lines, plain or compressed. Only a bounded summary is kept.
      </DropZone>
      {chosen && action.busy && (
        <div class="card upload">
          <label class="progress">
            {sent < total ? `Sending ${what}: ${percent(sent / total)} of ${bytes(total)}` : `Reading ${what}…`}
            <progress value={sent} max={total} />
          </label>
          <button onClick={() => abort.current?.abort()}>Cancel</button>
        </div>
      )}
      {chosen && !action.busy && (
        <form class="card upload" onSubmit={onSubmit(() => action.run(() => upload(chosen.files, chosen.name)))}>
          <p>
            <strong>{what}</strong>, {bytes(total)}
            <br />
            <span class="muted">It replaces any table of this name.</span>
          </p>
          <div class="inline-fields">
            <Field label="Table name" value={chosen.name} onInput={(name) => setChosen({ ...chosen, name })} />
          </div>
          <button class="primary" disabled={!chosen.name}>
            Upload
          </button>
        </form>
      )}
      <ProblemNote problem={action.problem} />
      {stored?.name && !action.busy && (
        <div class="card upload" role="status">
          <StateIcon state="finished" />
          <div>
            <p>
              <a href={href(["tables", stored.name])}>{stored.name}</a> now has {plural(stored.rows ?? 0, "row")}, read
              as {stored.detected?.format}.
            </p>
            {stored.detected?.notes?.map((note) => (
              <p key={note} class="muted">
                <Message text={note} />
              </p>
            ))}
          </div>
        </div>
      )}
    </>
  );
}

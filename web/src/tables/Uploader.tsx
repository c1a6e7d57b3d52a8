import { useRef, useState } from "preact/hooks";
import { type ApiRequest, find, send, sendIf, type Tagged, v1 } from "../api/client";
import { useAction } from "../api/hooks";
import type { Table, UploadAnswer } from "../api/types";
import { bytes, percent, plural, sum } from "../lib/format";
import { uniqueId } from "../lib/id";
import { href } from "../lib/route";
import { onSubmit } from "../ui/controls";
import { Message, StateIcon } from "../ui/display";
import { DropZone } from "../ui/DropZone";
import { Field } from "../ui/Field";
import { ProblemNote } from "../ui/states";
import { describeStored } from "./stored";

/** `Orders 2025.csv.gz` as `orders_2025`. */
const tableName = (file: string) =>
  (file.split(".")[0] ?? "").toLowerCase().replace(/[^\p{L}\p{N}_]+/gu, "_") || "table";

/** What Spark and Hadoop write beside a table's data. */
const MARKER = /^(_SUCCESS|_(committed|started)_\w+|_(common_)?metadata|\..*\.crc)$/;

interface Upload {
  files: File[];
  name: string;
  /** Column names, separated by commas. */
  withhold: string;
  keepSample: boolean;
  /** The Idempotency-Key, so that files whose answer was lost do not count twice when they are sent again. */
  key: string;
}

interface Props {
  /** The table that the files are added to. Without one, the user names the table that they make. */
  table?: string;
  onStored: () => void;
}

/** One form, which the server stores whole or not at all. */
function requestOf({ files, name, withhold, keepSample }: Upload): ApiRequest {
  const [body, query] = [new FormData(), new URLSearchParams()];
  files.forEach((file) => body.append("file", file));
  if (withhold.trim()) query.set("withhold", withhold);
  if (!keepSample) query.set("keep_sample", "false");
  return { path: `${v1("tables", name, "data")}?${query}`, body };
}

export function Uploader({ table, onStored }: Props) {
  const [chosen, setChosen] = useState<Upload>();
  /** The stored table that has the chosen name. */
  const [taken, setTaken] = useState<Tagged<Table>>();
  const [share, setShare] = useState(0);
  const [stored, setStored] = useState<UploadAnswer>();
  const abort = useRef<AbortController>(null);
  const action = useAction();

  /** `transfer` gives no answer if the name turns out to be taken, or its table has changed. */
  const run = (upload: Upload, transfer: (request: ApiRequest) => Promise<UploadAnswer | undefined>) =>
    action.run(async () => {
      const { signal } = (abort.current = new AbortController());
      setShare(0);
      const answer = await transfer({ ...requestOf(upload), signal, onProgress: setShare }).finally(onStored);
      setTaken(answer ? undefined : await find<Table>(v1("tables", upload.name)));
      setStored(answer);
      if (answer) setChosen(undefined);
    });
  const put = async (request: ApiRequest, etag?: string) =>
    (await sendIf<UploadAnswer>(etag, { ...request, method: "PUT" }))?.data;
  // Looking first only saves sending the files in vain.
  const create = (upload: Upload) =>
    run(upload, async (request) => ((await find(v1("tables", upload.name))) ? undefined : put(request)));
  const add = (upload: Upload) =>
    run(upload, (request) => send({ ...request, method: "POST", headers: { "Idempotency-Key": upload.key } }));

  const choose = (dropped: File[]) => {
    if (action.busy) return;
    const data = dropped.filter(({ name }) => !MARKER.test(name));
    const files = data.length > 0 ? data : dropped;
    // Choosing the files again, as after a bad one, keeps what was typed.
    const options = chosen ?? { withhold: "", keepSample: true };
    const isNameTyped = chosen !== undefined && chosen.name !== tableName(chosen.files[0]?.name ?? "");
    const name = table ?? (isNameTyped ? chosen.name : tableName(files[0]?.name ?? ""));
    const upload = { ...options, files, name, key: uniqueId() };
    setStored(undefined);
    setTaken(undefined);
    setChosen(upload);
    action.clear();
    if (table !== undefined) add(upload);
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
            {share < 1 ? `Sending ${what}: ${percent(share)} of ${bytes(total)}` : `Reading ${what}…`}
            <progress value={share} />
          </label>
          <button onClick={() => abort.current?.abort()}>Cancel</button>
        </div>
      )}
      {chosen && !action.busy && (
        <form class="card upload" onSubmit={onSubmit(() => (table === undefined ? create : add)(chosen))}>
          <p>
            <strong>{what}</strong>, {bytes(total)}
          </p>
          {table === undefined && (
            <UploadFields
              upload={chosen}
              onChange={(upload) => {
                if (upload.name !== chosen.name) setTaken(undefined);
                setChosen(upload);
              }}
            />
          )}
          {taken ? (
            <div class="notice" role="alert">
              <p>
                {chosen.name} exists: {describeStored(taken.data)}. Replacing it discards those statistics.
              </p>
              <button type="button" onClick={() => add(chosen)}>
                Add to it
              </button>
              <button type="button" class="danger" onClick={() => run(chosen, (request) => put(request, taken.etag))}>
                Replace it
              </button>
            </div>
          ) : (
            <button class="primary" disabled={!chosen.name}>
              {table === undefined ? "Upload" : "Try again"}
            </button>
          )}
        </form>
      )}
      <ProblemNote problem={action.problem} />
      {stored?.name && !action.busy && (
        <div class="card upload" role="status">
          <StateIcon state="finished" />
          <div>
            <p>
              <a href={href(["tables", stored.name])}>{stored.name}</a> now has {plural(stored.rows ?? 0, "row")}
              {stored.detected && `, read as ${stored.detected.format}`}.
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

function UploadFields({ upload, onChange }: { upload: Upload; onChange: (upload: Upload) => void }) {
  return (
    <div class="inline-fields">
      <Field label="Table name" value={upload.name} onInput={(name) => onChange({ ...upload, name })} />
      <Field
        label="Withhold columns"
        placeholder="such as email, ssn"
        value={upload.withhold}
        onInput={(withhold) => onChange({ ...upload, withhold })}
      />
      <label class="check">
        <input
          type="checkbox"
          checked={upload.keepSample}
          onChange={(event) => onChange({ ...upload, keepSample: event.currentTarget.checked })}
        />
        Keep sampled rows
      </label>
    </div>
  );
}

import { FileUp } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

interface Props {
  title: string;
  onFiles: (files: File[]) => void;
  children: ComponentChildren;
}

export function DropZone({ title, onFiles, children }: Props) {
  const [isOver, setOver] = useState(false);
  const take = (files?: FileList | null) => files?.length && onFiles([...files]);
  return (
    <label
      class={isOver ? "drop-zone over" : "drop-zone"}
      onDragOver={(event) => {
        event.preventDefault();
        setOver(true);
      }}
      onDragLeave={() => setOver(false)}
      onDrop={(event) => {
        event.preventDefault();
        setOver(false);
        take(event.dataTransfer?.files);
      }}
    >
      <FileUp size={24} strokeWidth={1.5} />
      <strong>{title}</strong>
      <span class="muted">{children}</span>
      <input
        class="unseen"
        type="file"
        multiple
        onChange={({ currentTarget: input }) => {
          take(input.files);
          // So that the same file can be chosen again.
          input.value = "";
        }}
      />
    </label>
  );
}

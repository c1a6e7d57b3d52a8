/** From the place that a refusal names to the characters in the text. */

import { jsonLanguage } from "@codemirror/lang-json";
import type { Problem } from "../api/types";

export interface Range {
  from: number;
  to: number;
}

type Node = ReturnType<typeof jsonLanguage.parser.parse>["topNode"];

const VALUES = new Set(["Object", "Array", "String", "Number", "True", "False", "Null"]);

/** The word at a line and a column, which count characters from 1. */
export function wordAt(text: string, line: number, column: number): Range {
  const lines = text.split("\n");
  const before = lines.slice(0, line - 1).reduce((length, { length: own }) => length + own + 1, 0);
  const lead = [...(lines[line - 1] ?? "")].slice(0, Math.max(column - 1, 0)).join("");
  const from = Math.max(0, Math.min(before + lead.length, text.length - 1));
  const word = /^[\p{L}\p{N}_.]+/u.exec(text.slice(from, from + 200));
  return { from, to: Math.min(from + (word?.[0].length ?? 1), text.length) };
}

export function locateInJson(text: string, problem: Problem): Range | undefined {
  const { pointer, line, column } = problem;
  const isUnreadable = problem.status === 400;
  if (pointer == null || isUnreadable) return line == null ? undefined : wordAt(text, line, column ?? 1);
  const node = nodeAt(text, pointer);
  if (!node) return undefined;
  if (node.name === "String" && line != null && /\/(sql|spark_plan)$/.test(pointer)) {
    const literal = text.slice(node.from, node.to);
    const { from, to } = wordAt(JSON.parse(literal) as string, line, column ?? 1);
    return { from: node.from + inLiteral(literal, from), to: node.from + inLiteral(literal, to) };
  }
  const property = node.parent?.name === "Property" ? node.parent : undefined;
  const name = property?.firstChild;
  if (name && (problem.code === "unknown_field" || node.name === "Object" || node.name === "Array")) return name;
  // Of a whole task, the first line is enough.
  const lineEnd = text.indexOf("\n", node.from + 2);
  return { from: node.from, to: lineEnd < 0 ? node.to : Math.min(node.to, lineEnd) };
}

/** The value that a JSON pointer names, or as far towards it as the text goes. */
function nodeAt(text: string, pointer: string): Node | null {
  let node = jsonLanguage.parser.parse(text).topNode.firstChild;
  for (const segment of pointer.split("/").slice(1)) {
    const child: Node | null | undefined =
      node && childOf(node, segment.replaceAll("~1", "/").replaceAll("~0", "~"), text);
    if (!child) break;
    node = child;
  }
  return node;
}

function childOf(parent: Node, key: string, text: string): Node | null | undefined {
  if (parent.name === "Object") {
    const isNamed = ({ firstChild: name }: Node) => name && text.slice(name.from, name.to) === JSON.stringify(key);
    return parent.getChildren("Property").find(isNamed)?.lastChild;
  }
  const items = [];
  for (let item = parent.firstChild; item; item = item.nextSibling) if (VALUES.has(item.name)) items.push(item);
  return items[Number(key)];
}

/** Where an offset into a string lies in its JSON spelling. */
function inLiteral(literal: string, offset: number): number {
  let at = 1;
  for (let read = 0; read < offset; read++) at += literal[at] !== "\\" ? 1 : literal[at + 1] === "u" ? 6 : 2;
  return at;
}

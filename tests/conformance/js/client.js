// Streams a run, resumes its interrupt, leaves the stream and rejoins it. Prints what it saw.
import { writeFileSync } from "node:fs";
import { Client } from "@langchain/langgraph-sdk";

const [apiUrl, control] = process.argv.slice(2);
const client = new Client({ apiUrl, apiKey: null });
const { thread_id: thread } = await client.threads.create({ metadata: { from: "js" } });
const seen = [];
const note = ({ event, data }) => event === "updates" && seen.push(data.step?.log[0] ?? data.__interrupt__[0].value);

const input = { todo: ["a", "ask:Why?", "gate:b"], control };
for await (const part of client.runs.stream(thread, "plain", { input, streamMode: "updates" })) note(part);

let run, lastEventId;
const resumed = client.runs.stream(thread, "plain", {
  command: { resume: "Because" },
  streamMode: ["updates"],
  streamResumable: true,
  onDisconnect: "continue",
  onRunCreated: (created) => (run = created.run_id),
});
for await (const part of resumed) {
  lastEventId = part.id;
  if (note(part)) break;
}

const rejoined = (async () => {
  for await (const part of client.runs.joinStream(thread, run, { lastEventId, streamMode: ["updates"] })) note(part);
})();
writeFileSync(`${control}/open-b`, "");
await rejoined;

const state = await client.threads.getState(thread);
const history = await client.threads.getHistory(thread, { limit: 2 });
const runs = await client.runs.list(thread);
console.log(JSON.stringify({ seen, log: state.values.log, history: history.length, runs: runs.length }));
process.exit(0);

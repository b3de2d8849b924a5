// An agent in TypeScript that uses a Wellworn server. Its types come from the server itself:
//
//   export WELLWORN_URL=http://127.0.0.1:8377 WELLWORN_API_KEY=ww_...
//   npm install && npm run types && npm start

import createClient from "openapi-fetch";
import type { paths } from "./api.js";

const api = createClient<paths>({
  baseUrl: process.env.WELLWORN_URL,
  headers: { Authorization: `Bearer ${process.env.WELLWORN_API_KEY}` },
  redirect: "error",
});
const params = { query: { scope: "c-1042" } };

/** The result of a call, or its error thrown. */
function result<T>(reply: { data?: T; error?: { error: string; message: string } }): T {
  if (reply.data === undefined) throw new Error(`${reply.error?.error}: ${reply.error?.message}`);
  return reply.data;
}

const chat = [{ role: "user", content: "I live in Oslo, and my order 1182 came broken." }];
result(await api.POST("/v1/remember", { params, body: { content: chat, session: "chat-1" } }));

// Before the task: `context.text` goes into the model's prompt.
const task = "Send a replacement for order 1182";
const context = result(await api.POST("/v1/recall", { params, body: { query: task } }));
for (const item of context.items ?? []) console.log(`recalled ${item.kind}: ${item.text}`);

// After it: the outcome is credited to what was recalled.
const steps = [{ action: "ship", arguments: { order: "1182" }, observation: "sent" }];
const body = { task, steps, outcome: true, context: context.id };
const receipt = result(await api.POST("/v1/record", { params, body }));
console.log(`recorded: ${receipt.entries?.[0].status}`);

// Every error has one shape. The compiler refuses a misspelt route, field or outcome.
const missing = await api.GET("/v1/get", { params: { query: { ...params.query, id: "msg_0" } } });
console.log(`${missing.response.status} ${missing.error?.error}`);

// rhea against running engines. `go test ./test/clients` starts them and runs this.
import assert from "node:assert/strict";
import { randomBytes, randomUUID } from "node:crypto";
import { on, once } from "node:events";
import { env } from "node:process";
import { test } from "node:test";
import { URL } from "node:url";
import rhea from "rhea";

/** @import { TestContext } from "node:test" */
/** @import { Connection, Message, Receiver, Sender } from "rhea" */

// All connections share this container's ID, as an application's do.
const container = rhea.create_container();

/**
 * Connects until the test ends. Links opened at once go out before the engine has said anything.
 * @param {TestContext} t
 * @param {string} engine
 * @returns {Connection}
 */
function connect(t, engine) {
  const { hostname, port } = new URL(env[`URL_${engine}`] ?? "");
  const connection = container.connect({ host: hostname, port: Number(port), reconnect: false });
  t.after(async () => {
    connection.close();
    await once(connection, "connection_close");
  });
  return connection;
}

/**
 * Sends a message and waits until it is accepted.
 * @param {Sender} sender
 * @param {Message} message
 */
async function send(sender, message) {
  if (!sender.sendable()) {
    await once(sender, "sendable");
  }
  sender.send(message);
  await once(sender, "accepted");
}

/**
 * Returns a function that gives the receiver's messages in turn.
 * @param {Receiver} receiver
 * @returns {() => Promise<Message>}
 */
function messages(receiver) {
  const events = on(receiver, "message");
  return async () => (await events.next()).value[0].message;
}

test("an answer comes from the other bus to a dynamic queue", async (t) => {
  const requester = connect(t, "ME2");
  const answers = requester.open_receiver({ source: { address: "", dynamic: true } });
  const nextAnswer = messages(answers);
  await once(answers, "receiver_open");
  await send(requester.open_sender("Q1@Bus2"), { body: "ping", message_id: "m1", reply_to: answers.source.address });

  const responder = connect(t, "ME5");
  const request = await messages(responder.open_receiver("Q1"))();
  assert.equal(request.body, "ping");
  await send(responder.open_sender({ target: {} }), { body: "pong", to: request.reply_to, correlation_id: request.message_id });

  const answer = await nextAnswer();
  assert.deepEqual([answer.body, answer.correlation_id], ["pong", "m1"]);
});

// rhea repeats the delivery's ID and tag on each of them.
test("a message of many frames crosses the link whole", async (t) => {
  const queue = `far.${randomUUID()}`;
  const content = randomBytes(2_000_000);
  await send(connect(t, "ME1").open_sender(`${queue}@Bus2`), { body: rhea.message.data_section(content) });
  const { body } = await messages(connect(t, "ME5").open_receiver(queue))();
  assert.ok(content.equals(body.content));
});

test("more messages than a session window holds arrive in order", async (t) => {
  const queue = `far.${randomUUID()}`;
  const count = 5000;
  const next = messages(connect(t, "ME5").open_receiver(queue));
  const sender = connect(t, "ME1").open_sender(`${queue}@Bus2`);
  let sent = 0;
  sender.on("sendable", () => {
    while (sent < count && sender.sendable()) {
      sender.send({ body: sent++ });
    }
  });
  for (let n = 0; n < count; n++) {
    assert.equal((await next()).body, n);
  }
});

// rhea leaves drain set on its later flows.
test("each flow after a drain is answered as a drain", async (t) => {
  const queue = `near.${randomUUID()}`;
  const connection = connect(t, "ME1");
  const sender = connection.open_sender(queue);
  const receiver = connection.open_receiver({ source: queue, credit_window: 0 });
  const next = messages(receiver);
  await once(receiver, "receiver_open");
  receiver.add_credit(5);
  receiver.drain_credit();
  await once(receiver, "receiver_drained");

  for (const body of ["first", "second"]) {
    await send(sender, { body });
    receiver.add_credit(5);
    await once(receiver, "receiver_drained");
    assert.equal((await next()).body, body);
    assert.equal(receiver.has_credit(), false);
  }
});

test("an unknown bus ends only its link", async (t) => {
  const connection = connect(t, "ME1");
  const [{ sender }] = await once(connection.open_sender("Q1@Bus9"), "sender_error");
  assert.equal(sender.error.condition, "amqp:not-found");
  assert.match(sender.error.description, /Bus9/);

  const queue = `near.${randomUUID()}`;
  await send(connection.open_sender(queue), { body: "after" });
  assert.equal((await messages(connection.open_receiver(queue))()).body, "after");
});

for (const engine of ["ME1", "ME2"]) {
  // rhea sends a small number as unsigned.
  test(`a selector on ${engine} picks by a number, and leaves the rest`, async (t) => {
    const queue = `near.${randomUUID()}`;
    const sender = connect(t, "ME3Gateway").open_sender(queue);
    await send(sender, { body: "small", application_properties: { size: 1 } });
    await send(sender, { body: "large", application_properties: { size: 7 } });

    const connection = connect(t, engine);
    const source = { address: queue, filter: rhea.filter.selector("size > 5") };
    assert.equal((await messages(connection.open_receiver({ source }))()).body, "large");
    assert.equal((await messages(connection.open_receiver(queue))()).body, "small");
  });
}

// Sends a persistent message to orders, and receives one.
import { log } from "node:console";
import { once } from "node:events";
import { argv } from "node:process";
import { URL } from "node:url";
import rhea from "rhea";

const { hostname, port } = new URL(argv[2]);
const connection = rhea.connect({ host: hostname, port: Number(port) });

const sender = connection.open_sender("orders");
await once(sender, "sendable");
sender.send({ body: "hello", durable: true });
await once(sender, "accepted");

const receiver = connection.open_receiver({ source: "orders", autoaccept: false, credit_window: 0 });
receiver.add_credit(1);
const [{ message, delivery }] = await once(receiver, "message");
log(message.body);
delivery.accept();
connection.close();

// What the console reads of the admin API. The Go package internal/admin/api defines it.
declare namespace Api {
  interface Status {
    bus: string;
    time: string;
    partial: boolean;
    engines: Engine[];
    links: Link[];
    indirect_buses?: { bus: string; via: string }[];
    points: Point[];
  }

  interface Engine {
    name: string;
    state: string;
    reason?: string;
    address: string;
    left?: string[];
    warnings?: string[];
    started?: string;
    connections: number;
    memory_bytes: number;
    disk_free_bytes: number;
  }

  interface Link {
    bus: string;
    kind: string;
    gateway: string;
    state: string;
    reason?: string;
    warnings?: string[];
    channels?: Channel[];
  }

  interface Channel {
    role: string;
    name: string;
    state: string;
    reason?: string;
    next_sequence: number;
    last_luwid?: string;
    in_doubt_luwid?: string;
    in_doubt: number;
  }

  interface Point {
    id: string;
    kind: string;
    destination: string;
    engine: string;
    depth: number;
    bytes: number;
    in_doubt: number;
    oldest_seconds: number;
    cause?: string;
    waiting_for?: string;
    waiting_since?: string;
    full?: boolean;
    max_depth?: number;
    added: number;
    removed: number;
    expired?: number;
    consumers?: number;
    subscription?: string;
    durable?: boolean;
    topic?: string;
    selector?: string;
    owner?: string;
    requests?: { consumer: string; selector: string; credit: number; age_seconds: number }[];
    topic_space?: string;
    source_engine?: string;
    received?: number;
  }

  interface MessagePage {
    messages: Message[];
    scanned: number;
    total: number;
    next?: string;
  }

  interface Message {
    number: number;
    message_id: string;
    correlation_id?: string;
    state: string;
    to?: string;
    priority: number;
    reliability: string;
    bytes: number;
    deliveries: number;
    arrived: string;
    due?: string;
    expires?: string;
    exception?: string;
    retry_to?: string;
  }

  interface MessageDetail extends Message {
    headers: Record<string, unknown> | null;
    properties: Record<string, unknown> | null;
    path: { engine: string; arrived: string }[] | null;
    body_type: string;
    body?: string;
    body_base64?: string;
    truncated?: boolean;
  }

  /** The part of a message action that picks the messages. */
  interface Selection {
    point: string;
    ids?: string[];
    numbers?: number[];
    selector?: string;
    all?: boolean;
    in_doubt?: boolean;
  }

  interface Progress {
    scanned: number;
    total: number;
    done: number;
    skipped?: Record<string, number>;
    waiting_for?: string;
    next?: string;
  }

  interface Findings {
    sightings: Sighting[];
    unreachable?: string[];
    notes?: string[];
    scanned: number;
    next?: string;
  }

  interface Sighting {
    fate: string;
    summary: string;
    message_id: string;
    point: string;
    time: string;
    message?: Message;
    cause?: string;
  }

  interface Outcome {
    summary: string;
  }

  interface Report {
    ok: boolean;
    summary: string;
    engines: { name: string; lines?: string[]; error?: string }[] | null;
  }
}

/** How much something needs an operator. Each has its own icon as well as its own colour. */
type Tone = "ok" | "info" | "warn" | "bad";

type Child = Node | string | false | null | undefined | Child[];

/** What a route shows. */
interface Page {
  title: string;
  element: Element;
  /** Called with each new status, and at once if there is one. */
  update?: (status: Api.Status) => void;
  /** The field that takes the focus in place of the heading. */
  focus?: HTMLElement;
}

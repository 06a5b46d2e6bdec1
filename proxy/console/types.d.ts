// What the proxy's /api answers. Its side is in proxy/src/status and proxy/src/admin/console.

type Child = Node | string | number | null | undefined | false | Child[];
type Tone = "good" | "warn" | "bad" | "info" | "plain";

/** A page is drawn once, and then asked to load until the user leaves it. */
interface Page {
  root: HTMLElement;
  load(): Promise<void>;
}

interface Session {
  user: string;
  may_act: boolean;
  listen: string;
  databases: { name: string; tables: string[]; is_own: boolean }[];
}

interface Traffic {
  reads: number;
  writes: number;
  reads_per_second: number;
  writes_per_second: number;
}

interface Server extends Traffic {
  address: string;
  is_primary: boolean;
  is_drained: boolean;
  state: "up" | "down" | "drained" | "lagging" | "read-only";
  lag_ms: number | null;
  read_share: number;
  lookups: number;
  shared_lookups: number;
  pool: { size: number; active: number; idle: number; waiting: number };
}

interface Group {
  name: string;
  is_writable: boolean;
  in_doubt: number;
  servers: Server[];
}

interface Database {
  name: string;
  shards: (Traffic & { group: string })[];
}

interface Status {
  version: string;
  uptime_seconds: number;
  is_stopping: boolean;
  clients: number;
  reload_fault: string | null;
  window_seconds: number;
  groups: Group[];
  databases: Database[];
}

interface Point {
  at: number;
  statements: number;
  writes: number;
  across: number;
  errors: number;
  p50_ms: number | null;
  p99_ms: number | null;
}

interface HotKey {
  database: string;
  column: string;
  value: string;
  shard: number;
  per_second: number;
}

interface Overview {
  status: Status;
  points: Point[];
  hot_keys: HotKey[];
}

type Sizes = Record<string, ({ bytes: number; rows: number } | null)[]>;

interface Statement {
  fingerprint: string;
  database: string;
  sql: string;
  is_of_jobs: boolean;
  route: "single" | "scatter" | "gather" | "other";
  calls: number;
  calls_across: number;
  calls_per_second: number;
  load: number;
  total_ms: number;
  p50_ms: number;
  p99_ms: number;
  mean_shards: number;
  errors: number;
  last_error: number | null;
}

interface Statements {
  statements: Statement[];
  count: number;
  running: { id: number; user: string; host: string; ms: number; sql: string }[];
}

interface Step {
  step: string;
  shards: string;
  runs_on: string;
  sql: string;
}

interface KeyLocation {
  database: string;
  shard: number;
  name: string | null;
  is_overridden: boolean;
  schema: string;
  physical_table: string;
  group: string;
  primary: string;
}

interface Verdict {
  faults: { line: number | null; fault: string; mend: string }[];
  differences: { section: string; key: string; before: string | null; after: string | null }[];
}

interface RulesInForce extends Verdict {
  path: string;
  layout_version: number;
  settings: { section: string; key: string; value: string }[];
  is_same: boolean;
  reload_fault: string | null;
}

interface CheckedEdit extends Verdict {
  plan?: { text: string; refusals: { cause: string; mend: string }[]; is_empty: boolean } | null;
  no_plan?: string | null;
}

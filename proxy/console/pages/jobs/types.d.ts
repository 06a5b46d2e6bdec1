// What /api/jobs answers. Most of it is the SDK's own types.

type RunState = "queued" | "running" | "paused" | "succeeded" | "failed" | "cancelled" | "missed" | "skipped";
type ShardState = "waiting" | "running" | "succeeded" | "failed";
type JobParameters = Record<string, unknown>;

/** What a page is about, as its address has it. */
type Subject = { database: string; job?: string; trigger?: string; run?: string };

interface Run {
  job: string;
  id: string;
  state: RunState;
  attempt: number;
  scheduled_at: string;
  started_at: string;
  rows: number;
  error: string | null;
  parameters: JobParameters;
  cause: "schedule" | "after" | "hand" | null;
  trigger: string | null;
  ms?: number;
  is_deserted?: boolean;
}

interface Job {
  name: string;
  kind: string | null;
  domain: string | null;
  schedule: string | null;
  timezone: string | null;
  after: { job: string; within_ms: number | null }[];
  parameters: JobParameters;
  is_paused: boolean;
  next_at: string | null;
  triggers: number;
  schedulers: string[];
  latest: Run | null;
}

interface Trigger {
  name: string;
  schedule: string;
  timezone: string;
  parameters: JobParameters;
  is_paused: boolean;
  next_at: string | null;
}

interface Paged<Row> {
  rows: Row[];
  has_more: boolean;
}

interface Checkpoint {
  shard: number;
  state: ShardState;
  progress: number;
  worker: string | null;
  rows: number;
  skipped: number;
  takeovers: number;
  error: string | null;
  skips: { row: string; reason: string }[];
  output: string | null;
}

interface RunStatus {
  run: Run;
  progress: number;
  skipped: number;
  shards: Pick<Checkpoint, "shard" | "state" | "progress">[];
  chosen: Checkpoint | null;
}

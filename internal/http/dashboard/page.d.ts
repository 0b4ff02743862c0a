// What the server sends the page, as the Go types of the same names have it. A list that is empty may be null.

type Verdict = "allowed" | "denied" | "wouldDeny";
type Counts = Partial<Record<Verdict, number>>;

interface Overview {
  port: number;
  hasTLS: boolean;
  viewer: Viewer;
  history: Counts[];
  policies: Policy[] | null;
  hasTop: boolean;
  mostDenied: Name[] | null;
  mostAllowed: Name[] | null;
  nodes: ServerNode[];
  cluster: Cluster | null;
}

interface Viewer {
  name: string;
  isLoggedIn: boolean;
  mayCheck: boolean;
  mayWrite: boolean;
  prefixes: string[] | null;
}

interface Policy {
  name: string;
  isShadow: boolean;
  limits: ({ name: string; text: string } & Counts)[];
  others: Counts;
}

interface Name {
  text: string;
  isCut: boolean;
  policy: string;
  db: number;
  isAnonymous: boolean;
  count: number;
  isShadow: boolean;
}

interface ServerNode {
  name: string;
  state: string;
  problem: string;
  version: string;
  uptimeSeconds: number;
  keys: number;
  connections: number;
  memoryBytes: number;
  maxMemoryBytes: number;
  evictions: number;
  fillers: Filler[] | null;
  hasStalePolicies: boolean;
  hasOtherPolicies: boolean;
  reloadedMs: number;
  storage: { bytes: number; lagMs: number; error: string } | null;
  isLeader: boolean;
  primaries: number;
  replicas: number;
}

interface Filler {
  user: string;
  policy: string;
  subject: string;
  refusals: number;
}

interface Cluster {
  problem: string;
  hasNoQuorum: boolean;
  unserved: number;
  unprotected: number;
  moving: number;
}

interface PolicyView {
  limits: LimitView[];
  bansMs: number[] | null;
  plans: ReplacementView[] | null;
  overrides: ReplacementView[] | null;
  moreOverrides: number;
  anonymous: LimitView[] | null;
  exempt: string[] | null;
  moreExempt: number;
}

interface LimitView {
  name: string;
  rule: string;
  unit: string;
  per: string;
  isDurable: boolean;
  isMetered: boolean;
}

interface ReplacementView {
  name: string;
  limits: LimitView[] | null;
}

interface Findings {
  keys: FoundKey[] | null;
  subjects: FoundSubject[] | null;
  mayBeCut: boolean;
}

interface FoundKey {
  label: string;
  query: string;
  db: number;
  type: string;
  lifeMs: number;
  algorithm: string;
  use: Use | null;
  limit: number;
  call: RecentCall | null;
  line: LineStatus | null;
}

interface FoundSubject {
  id: string;
  label: string;
  policy: string;
  query: string;
  isAnonymous: boolean;
  isShadow: boolean;
  pers: Record<string, { label: string; query: string }>;
  callPlan: string;
  choices: string;
  plans: string[] | null;
  metered: string[] | null;
  standing: SubjectStatus;
}

interface SubjectStatus {
  exempt: boolean;
  stored: boolean;
  ban_ms: number;
  plan: string;
  limits: LimitStatus[];
  assignments: Assignment[];
  grants: Grant[];
  line?: LineStatus;
  call?: RecentCall;
}

interface Use {
  used: number;
  remaining: number;
  wait_ms: number;
  reset_ms: number;
  delayed?: boolean;
}

interface LimitStatus extends Use {
  name: string;
  rule: string;
  source: string;
  unit: string;
  per: string;
  left_out: boolean;
  limit: number;
  granted: number;
}

interface RecentCall {
  cost: string;
  units: Record<string, string>;
  plan: string;
}

interface LineStatus {
  waiting: number;
  longest_ms: number;
  paused_ms: number;
  calls?: { id: string; share: string; user: string; priority: number; waited_ms: number }[];
}

interface Origin {
  by: string;
  at_ms: number;
  until_ms: number;
  note: string;
  per?: string;
  ignored: boolean;
}

interface Assignment extends Origin {
  kind: "plan" | "cycle" | "limit";
  limit: string;
  value: string;
}

type Assigned = Pick<Assignment, "value" | "until_ms" | "note">;

interface Grant extends Origin {
  limit: string;
  amount: number;
  id: string;
  credit?: boolean;
  used?: number;
}

interface UseByDay {
  days: { date: string; used: number }[] | null;
}

// The rest is the page's own.

/** What an element may hold. Anything that is false, null or empty is left out. */
type Content = Node | string | number | false | null | undefined | Content[];
type Tone = "good" | "warn" | "bad";
type Fields = Record<string, string>;

/** A change that a button asks for. */
interface Change {
  /** Names what is changed, since another may be on show by the time that the answer comes. */
  title: () => Content;
  send: () => Promise<{ changed: boolean }>;
  ifChanged: Content;
  ifUnchanged: Content;
  undo?: () => Change;
}

/** What the view of a key or a subject knows and can do. */
interface Lookup {
  search: Fields;
  mayWrite: boolean;
  refine: (parameters: Fields) => void;
  redraw: () => void;
  /** Resolves to whether the server took the change. */
  change: (pressed: Element, change: Change) => Promise<boolean>;
}

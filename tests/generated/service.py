"""A model of the service that plays random sessions and knows when their work is really over.

It shares nothing with the state machine. It keeps what only the server knows (who is at work, what the
agent has yet to read) and reads the truth from that, never from the events that it wrote.
"""

from dataclasses import dataclass, field
from random import Random

from generated.chronicle import ADJACENT, Chronicle, stamp, text

FEATURES = (
    "tasks",
    "queue",
    "calls",
    "worker",
    "subagents",
    "runs",
    "advisor",
    "outcomes",
    "interrupts",
    "budget",
    "errors",
    "termination",
    "races",
)
ADVISOR = "anthropic.advisor"
CONFIRMATION = "user.tool_confirmation"
ID_KEYS = {"user.custom_tool_result": "custom_tool_use_id", "agent.mcp_tool_result": "mcp_tool_use_id"}


@dataclass(eq=False)
class Run:
    id: str
    name: str
    status: str = "running"
    """Or `capped` by the budget, or `paused` by an interrupt."""
    phase: dict | None = None
    seems_to_run: bool = False
    """Its pause went unreported."""
    makes_good: list = field(default_factory=list)
    """The runs that it stands in for, if it completes."""


@dataclass(eq=False)
class Thread:
    id: str
    name: str
    run: Run | None = None
    status: str = "idle"
    """Or `starting`, `running`, `blocked`, `capped` or `gone`."""
    calls: dict = field(default_factory=dict)
    """For each waiting call, the types of the answers that it still needs."""

    @property
    def is_subagent(self):
        return not self.run and self.name not in (ADVISOR, "lead")


@dataclass
class Task:
    has_output: bool = False
    """Since the newest input."""
    has_lost_turn: bool = False
    """With no output since."""
    final_message: str | None = None
    stop_reason: str = "end_turn"
    idle_reason: str | None = None
    """That of the session's last idle, until the agent's next request."""
    is_interrupted: bool = False
    has_idled_since_interrupt: bool = False
    is_graded_since_idle: bool = False
    outcome_result: str | None = None
    runs_to_redo: list = field(default_factory=list)
    failed_threads: set = field(default_factory=set)


def generate(seed, features=FEATURES):
    return Service(Random(seed), frozenset(features)).play()


class Service:
    def __init__(self, random, features):
        self.random, self.features = random, features
        self.log = Chronicle(self_hosted="worker" in features)
        self.primary = Thread(self.log.new_id("sthr"), "lead")
        self.threads, self.runs = [self.primary], []
        self.task = Task()
        self.queued, self.reports, self.late_advice = [], [], []
        self.has_notice = False
        """The agent is owed a turn that no event announces: on a run's result, or on a grade."""
        self.outcome = None
        self.cap, self.is_capped = 500, False
        self.is_closed = False
        self.energy = random.randint(1, 14)
        """Spent on whatever adds work, so that every session ends."""

    def play(self):
        self.start_task()
        while not self.is_closed:
            if moves := self.own_moves():
                self.random.choice(self.client_moves() or moves)()
                self.settle()
            else:
                self.rest()
        return self.log

    def chance(self, feature, probability):
        return feature in self.features and self.random.random() < probability

    def ventures(self, feature, probability):
        if self.energy > 0 and self.chance(feature, probability):
            self.energy -= 1
            return True
        return False

    # The truth

    def truth(self):
        """How things stand once nothing more happens by itself."""
        task = self.task
        if self.waiting_threads():
            return "blocked"
        if task.is_interrupted:
            return "interrupted"
        if self.is_capped:
            return "budget_reached"
        if task.stop_reason != "end_turn" and not any(run.seems_to_run for run in self.runs):
            return "failed"
        if self.runs:
            return "stalled"
        succeeded = task.outcome_result == "satisfied" if task.outcome_result else not task.runs_to_redo
        return "done" if succeeded and task.has_output and not task.has_lost_turn else "failed"

    def task_seems_over(self):
        """Input begins a task if, had nothing more come, a client would have been told that it was over."""
        task = self.task
        if task.is_interrupted:
            return task.has_idled_since_interrupt
        has_unseen_failure = any("id" not in each and "failed" in str(each) for each in self.reports)
        are_children_at_work = any(
            each.status in ("starting", "running", "blocked") for each in self.threads[1:]
        )
        are_runs_at_work = any(run.status == "running" or run.seems_to_run for run in self.runs)
        if has_unseen_failure or are_children_at_work or are_runs_at_work:
            return False
        if task.idle_reason == "end_turn":
            return not (self.runs or self.has_notice or self.outcome or task.is_graded_since_idle)
        return task.idle_reason in ("retries_exhausted", "refusal")

    def declare(self, truth):
        moment = self.log.moments[-1]
        moment.truth, moment.is_due, moment.final_message = truth, True, self.task.final_message
        moment.failed_threads = frozenset(self.task.failed_threads)

    def waiting_threads(self):
        return [thread for thread in self.threads if thread.calls]

    def is_busy(self):
        return any(each.status in ("starting", "running") for each in (*self.threads, *self.runs))

    def is_gradable(self):
        is_quiet = all(thread.status in ("idle", "gone") for thread in self.threads)
        is_read = not (self.reports or self.has_notice or self.runs)
        return self.outcome and is_quiet and is_read and self.task.stop_reason == "end_turn"

    # Who can move

    def own_moves(self):
        """What the service can do next with no client."""
        if self.is_capped:
            return []
        moves = [
            lambda thread=thread: self.step(thread)
            for thread in self.threads
            if thread.status in ("starting", "running")
        ]
        moves += [lambda run=run: self.step_run(run) for run in self.runs if run.status == "running"]
        if self.primary.status == "idle" and (self.queued or self.reports or self.has_notice):
            moves.append(self.wake_primary)
        if self.is_gradable():
            moves.append(self.grade)
        return moves

    def client_moves(self):
        if self.waiting_threads() and self.random.random() < 0.3:
            return [self.answer]
        if self.log.status != "running":
            return []
        if self.primary.status != "blocked" and self.ventures("queue", 0.08):
            return [self.queue]
        if self.ventures("interrupts", 0.05):
            return [self.interrupt, self.interrupt, self.interrupt_child]
        if self.ventures("budget", 0.05):
            return [self.reach_budget]
        if self.chance("termination", 0.01):
            return [self.terminate]
        return []

    def rest(self):
        """Nothing moves, so the verdict is due. Then a client acts, or the session stays as it is."""
        truth = self.truth()
        self.declare(truth)
        # For a while after a lost turn, not even the service knows whether it will restart.
        self.log.wait(self.random.choice((0.5, 5, 30, 900)) if self.task.stop_reason == "end_turn" else 900)
        if self.chance("termination", 0.1):
            self.remove(truth)
        elif self.random.random() < 0.08:
            self.is_closed = True
        elif truth == "blocked":
            self.interrupt() if not self.is_capped and self.ventures("interrupts", 0.15) else self.answer()
            self.settle()
        elif self.is_capped:
            self.raise_budget()
            self.settle()
        elif truth != "stalled" and self.ventures("tasks", 0.8):
            if truth in ("done", "failed") and not self.runs and self.chance("interrupts", 0.2):
                self.log.write("user.interrupt")
                self.declare(truth)
            self.start_task()
        else:
            self.is_closed = True

    # The session's status

    def run_session(self):
        if self.log.status != "running":
            self.log.status, self.log.settled = "running", None
            self.log.write("session.status_running")

    def settle(self):
        """Go idle if nothing is at work. The races send the idle a moment too soon."""
        if self.is_closed or self.log.status != "running" or self.is_busy():
            return
        if not self.own_moves():
            self.idle_session()
        elif not self.waiting_threads() and not self.task.is_interrupted:
            is_lost = self.task.stop_reason != "end_turn"
            if (is_lost or not self.has_notice) and self.chance("races", 0.4):
                self.idle_session()

    def idle_session(self, listing=None):
        calls = listing or [call for thread in self.threads for call in thread.calls]
        reason = "budget_reached" if self.is_capped else self.task.stop_reason
        if reason != "retries_exhausted":
            cost = {"amount": str(self.cap if self.is_capped else 1), "currency": "USD"}
            self.log.write("session.usage", usage={"list_cost": cost}, budget=self.budget())
        if not self.is_busy():
            self.log.status = "idle"
        self.log.settled = "interrupted" if self.task.is_interrupted else None
        idle = self.log.write("session.status_idle", ADJACENT, stop_reason=stop_reason(reason, calls))
        self.task.idle_reason = idle["stop_reason"]["type"]
        self.task.has_idled_since_interrupt, self.task.is_graded_since_idle = True, False

    def budget(self):
        return {"type": "limit", "max_list_cost": {"amount": str(self.cap), "currency": "USD"}}

    def announce(self, thread, status, **fields):
        kind = f"session.thread_status_{status}"
        self.log.write(kind, session_thread_id=thread.id, agent_name=thread.name, **fields)

    def wake(self, thread):
        self.run_session()
        thread.status = "running"
        self.announce(thread, "running")

    def idle(self, thread, reason="end_turn"):
        thread.status = "blocked" if thread.calls else "capped" if reason == "budget_reached" else "idle"
        self.announce(thread, "idle", stop_reason=stop_reason(reason, list(thread.calls)))

    def end(self, thread):
        thread.status, thread.calls = "gone", {}
        self.announce(thread, "terminated")

    def error(self, retry, kind="model_overloaded_error"):
        self.log.write(
            "session.error", error={"type": kind, "message": "No.", "retry_status": {"type": retry}}
        )

    # The primary

    def start_task(self):
        if self.task_seems_over():
            self.task = Task()
        event = {"id": self.log.new_id("sevt"), "type": "user.message", "content": text("Do it.")}
        if not self.outcome and self.chance("outcomes", 0.6):
            self.outcome = {"outcome_id": self.log.new_id("outc"), "iteration": 0}
            event = {"id": event["id"], "type": "user.define_outcome", "description": "It is done."}
            event |= {"outcome_id": self.outcome["outcome_id"], "rubric": {"type": "text", "content": "All."}}
        elif self.chance("queue", 0.5):
            self.log.add(event)
        self.queued.append(event)
        self.wake_primary()
        self.settle()

    def wake_primary(self):
        is_cold = self.log.status == "idle"
        self.run_session()
        if is_cold and self.chance("errors", 0.1):
            self.error("retrying", "repository_clone_error")
            self.log.wait(63)
        self.wake(self.primary)
        self.step(self.primary)

    def request(self):
        """Open a model request, which reads all that has come for the agent."""
        if self.queued and self.task_seems_over():
            self.task = Task()
        elif self.queued:
            self.task.is_interrupted = self.task.has_output = False
        self.task.idle_reason = None
        for event in (*self.queued, *self.reports, *self.late_advice):
            self.log.write(**event)
        self.queued, self.reports, self.late_advice, self.has_notice = [], [], [], False
        self.task.stop_reason = "end_turn"
        return self.log.write("span.model_request_start", ADJACENT)["id"]

    def step(self, thread):
        if thread.status == "starting":
            self.wake(thread)
        elif thread is not self.primary:
            self.step_child(thread)
        elif thread.calls:
            self.idle(thread)
        else:
            self.step_primary()

    def step_primary(self):
        request = self.request()
        self.log.wait(self.random.choice((0.5, 4, 296)))
        is_lost = self.ventures("errors", 0.12)
        then = self.lose_turn if is_lost else self.act()
        usage = dict.fromkeys(("input_tokens", "output_tokens"), 9)
        fields = {"model_request_start_id": request, "is_error": is_lost, "model_usage": usage}
        self.log.write("span.model_request_end", **fields)
        if then:
            then()

    def act(self):
        """What the model does with one request. Returns what the server does after it, if anything."""
        if self.chance("errors", 0.03):
            return self.end_turn
        if self.ventures("errors", 0.04):
            return lambda: self.end_turn("refusal")
        if paused := [run for run in self.runs if run.status == "paused"]:
            if self.random.random() < 0.8:
                return lambda: self.take_up(paused[0])
        elif self.ventures("runs", 0.35):
            return self.start_run
        if self.ventures("subagents", 0.4):
            return self.delegate
        if self.ventures("advisor", 0.2):
            return self.consult
        if self.ventures("calls", 0.3):
            self.produce()
            return self.call(self.primary)
        if self.ventures("errors", 0.1):
            return self.retry
        if self.random.random() < 0.2:
            return self.use_tool()
        self.produce()
        self.task.final_message = f"Reply {len(self.log.moments)}."
        self.log.write("agent.message", content=text(self.task.final_message))
        return self.end_turn

    def produce(self):
        self.task.has_output, self.task.has_lost_turn = True, False

    def use_tool(self):
        self.produce()
        is_denied = self.chance("calls", 0.2)
        fields = {"name": "web_search", "input": {}, "evaluated_permission": "deny" if is_denied else "allow"}
        call = self.log.write("agent.tool_use", **fields)
        return lambda: self.log.write("agent.tool_result", tool_use_id=call["id"], is_error=is_denied)

    def retry(self):
        self.error("retrying")
        self.log.write("session.status_rescheduled")
        self.log.write("session.status_running", 90)

    def end_turn(self, reason="end_turn"):
        self.task.stop_reason = reason
        self.idle(self.primary, reason)
        is_ordinary = reason == "end_turn" and not self.task.is_interrupted
        if is_ordinary and self.is_busy() and self.chance("races", 0.6):
            self.idle_session()
            self.let_children_work()

    def let_children_work(self):
        """Time passes only while nothing is due at once."""
        is_urgent = self.reports or self.has_notice or self.queued
        if not is_urgent and all(each.status != "starting" for each in self.threads):
            self.log.wait(self.random.choice((0.1, 3, 277)))

    def lose_turn(self):
        self.error("exhausted")
        self.task.has_lost_turn = True
        self.task.stop_reason, self.primary.status = "retries_exhausted", "idle"
        if self.is_busy() or self.random.random() < 0.3:
            self.idle(self.primary, "retries_exhausted")

    def grade(self):
        self.run_session()
        start = self.log.write("span.outcome_evaluation_start", **self.outcome)
        self.log.write("span.outcome_evaluation_ongoing", 100, **self.outcome)
        results = ("satisfied", "satisfied", "failed", "needs_revision", "needs_revision")
        result = self.random.choice(results)
        if result == "needs_revision" and self.outcome["iteration"] == 2:
            result = "max_iterations_reached"
        self.has_notice = result in ("needs_revision", "max_iterations_reached")
        self.end_grading(result, start["id"])

    def end_grading(self, result, start_id=""):
        fields = {"result": result, "explanation": "So.", "outcome_evaluation_start_id": start_id}
        self.log.write("span.outcome_evaluation_end", **self.outcome, **fields)
        self.task.is_graded_since_idle = True
        if result == "needs_revision":
            self.outcome["iteration"] += 1
        else:
            self.outcome, self.task.outcome_result, self.task.has_output = None, result, True

    # Calls that wait

    def call(self, thread):
        kinds = [
            ("agent.tool_use", "ask", [CONFIRMATION] + ["user.tool_result"] * self.log.self_hosted),
            ("agent.mcp_tool_use", "ask", [CONFIRMATION]),
            ("agent.custom_tool_use", "allow", ["user.custom_tool_result"]),
            ("agent.custom_tool_use", None, ["user.custom_tool_result"]),
            ("agent.custom_tool_use", "ask", [CONFIRMATION, "user.custom_tool_result"]),
        ] + [("agent.tool_use", "allow", ["user.tool_result"])] * 3 * self.log.self_hosted
        for kind, permission, answers in self.random.sample(kinds, self.random.choice((1, 1, 2, 3))):
            fields = {"name": "bash", "input": {}} | (
                {"evaluated_permission": permission} if permission else {}
            )
            fields |= {"mcp_server_name": "files"} if kind == "agent.mcp_tool_use" else {}
            fields |= {} if thread is self.primary else {"session_thread_id": thread.id}
            thread.calls[self.log.write(kind, **fields)["id"]] = list(answers)

    def answer(self):
        thread = self.random.choice(self.waiting_threads())
        listed = [call for each in self.threads for call in each.calls]
        call = self.random.choice(list(thread.calls))
        kind = thread.calls[call].pop(0)
        fields = {"result": self.random.choice(("allow", "allow", "deny"))} if kind == CONFIRMATION else {}
        if not thread.calls[call] or fields.get("result") == "deny":
            del thread.calls[call]
        if thread is self.primary:
            self.log.write(kind, **fields, **{ID_KEYS.get(kind, "tool_use_id"): call})
        elif kind == CONFIRMATION or self.is_capped or self.random.random() < 0.6:
            # Otherwise the result stays on the child's own list.
            fields["session_thread_id"] = thread.id
            self.log.write(kind, **fields, **{ID_KEYS.get(kind, "tool_use_id"): call})
        was_idle = self.log.status == "idle"
        if thread.calls:
            self.idle(thread)
        elif self.is_capped:
            thread.status = "capped"
        elif thread.status == "blocked":
            self.wake(thread)
        if self.log.status == "idle":
            # An answered call can stay listed behind an earlier one.
            self.idle_session(listed if thread.calls and self.chance("races", 0.5) else None)
        elif was_idle and thread is not self.primary and self.chance("races", 0.5):
            self.idle_session(listed)

    # Children

    def create(self, name, run=None):
        thread = Thread(self.log.new_id("sthr"), name, run, "starting")
        self.threads.append(thread)
        fields = {"workflow_run_id": run.id} if run else {}
        self.log.write("session.thread_created", session_thread_id=thread.id, agent_name=name, **fields)
        return thread

    def delegate(self):
        self.produce()
        free = [thread for thread in self.threads if thread.is_subagent and thread.status == "idle"]
        thread = self.random.choice(free) if free and self.random.random() < 0.5 else self.create("helper")
        thread.status = "starting"
        fields = {"to_session_thread_id": thread.id, "to_agent_name": thread.name, "content": text("A part.")}
        self.log.write("agent.thread_message_sent", **fields)
        if not self.chance("races", 0.3):
            self.wake(thread)

    def consult(self):
        self.produce()
        thread = self.create(ADVISOR)
        self.wake(thread)
        advice = message_from(thread, self.random.choice((text("Take care."), [{"type": "redacted"}])))
        fate = self.random.choice(("in time", "late", "lost"))
        if fate == "in time":
            self.log.write(**advice)
        self.idle(thread, "retries_exhausted" if fate == "lost" else "end_turn")
        self.end(thread)
        if fate == "late":
            self.late_advice.append(advice)

    def step_child(self, thread):
        if thread.calls:
            self.idle(thread)
            return
        self.let_children_work()
        if self.ventures("calls", 0.3):
            self.call(thread)
        elif self.chance("errors", 0.25):
            self.fail(thread)
        elif thread.run:
            self.idle(thread)
            self.end(thread)
        else:
            report = message_from(thread, text("My part is done."))
            if self.primary.status == "idle" and self.chance("races", 0.3):
                # The report can come before its sender's idle.
                self.reports.append(report)
                thread.status = "finishing"
                self.wake(self.primary)
                self.log.write(**self.reports.pop())
                self.has_notice = True
                self.idle(thread)
            else:
                self.idle(thread)
                self.reports.append(report)

    def fail(self, thread):
        self.task.failed_threads.add(thread.id)
        if thread.run:
            self.idle(thread, "retries_exhausted")
            self.end(thread)
        else:
            # No idle comes: its last status stays `running`.
            thread.status = "gone"
            self.reports.append(message_from(thread, text(f"[child {thread.id} failed: overloaded]")))

    # Runs

    def tell(self, run, what, **fields):
        return self.log.write(f"workflow_run.{what}", workflow_run_id=run.id, **fields)

    def start_run(self):
        if self.chance("errors", 0.1):
            self.log.write(
                "workflow_run.error", error={"type": "max_workflow_runs_error", "message": "Many."}
            )
            return
        run = Run(self.log.new_id("wrun"), self.random.choice(("Review", "Review", "Summary")))
        self.produce()
        run.makes_good = [*self.runs, *self.task.runs_to_redo]
        self.runs.append(run)
        self.tell(run, "created", name=run.name, phases=[{"id": "wrph_read", "name": "Read"}])
        if not self.chance("races", 0.3):
            self.tell(run, "status_running")

    def take_up(self, run):
        """The agent stops or resumes a run that an interrupt paused."""
        if self.random.random() < 0.5:
            self.end_run(run, {"type": "stopped"})
        else:
            run.status, run.seems_to_run = "running", False
            self.tell(run, "status_running")

    def step_run(self, run):
        if self.ventures("runs", 0.4):
            self.wake(self.create("worker", run))
        elif self.random.random() < 0.3:
            self.end_phase(run)
            phase = self.random.choice(("wrph_read", "wrph_undeclared"))
            run.phase = self.tell(run, "phase_started", workflow_run_phase_id=phase)
        elif self.chance("errors", 0.3):
            error = {"type": self.random.choice(("program_error", "timeout_error")), "message": "It broke."}
            self.tell(run, "error", error=error)
            self.end_run(run, {"type": "error", "error": error})
        elif self.random.random() < 0.2 or all(t.status == "gone" for t in self.threads if t.run is run):
            self.end_run(run, {"type": self.random.choice(("completed",) * 4 + ("stopped",))})

    def end_phase(self, run):
        if started := run.phase:
            run.phase, phase = None, started["workflow_run_phase_id"]
            self.tell(run, "phase_ended", workflow_run_phase_id=phase, phase_started_id=started["id"])

    def end_run(self, run, result):
        for thread in self.threads:
            if thread.run is run and thread.status != "gone":
                if self.random.random() < 0.7:
                    self.end(thread)
                thread.status, thread.calls = "gone", {}
        self.end_phase(run)
        self.tell(run, "status_ended", result=result)
        self.runs.remove(run)
        self.has_notice = True
        run.status = result["type"]
        if run.status == "error":
            # A run that was already under way is no second attempt.
            for other in self.runs:
                other.makes_good = [each for each in other.makes_good if each is not run]
        if run.status == "completed":
            redone = [each for each in run.makes_good if each.status == "stopped" or each.name == run.name]
            self.task.runs_to_redo = [each for each in self.task.runs_to_redo if each not in redone]
        else:
            self.task.runs_to_redo.append(run)

    # What clients and the platform do to a session

    def queue(self):
        event = {"id": self.log.new_id("sevt"), "type": "user.message", "content": text("And this.")}
        self.queued.append(self.log.add(event))

    def list_unread_reports(self):
        """They show in the list, and get a new stamp if they are read after all."""
        for report in self.reports:
            report["id"] = self.log.write(**report)["id"]

    def interrupt(self):
        self.list_unread_reports()
        for call in self.primary.calls:
            self.log.write("agent.tool_result", tool_use_id=call, is_error=True)
        self.log.settled = "interrupted" if self.log.status == "idle" else None
        target = {"session_thread_id": self.primary.id} if self.random.random() < 0.2 else {}
        self.log.write("user.interrupt", **target)
        self.task.is_interrupted, self.task.stop_reason = True, "end_turn"
        self.task.has_idled_since_interrupt = False
        self.reports, self.late_advice, self.has_notice = [], [], False
        runs_go_on = self.random.random() < 0.25
        for thread in self.threads:
            if thread.status not in ("idle", "gone") and not (thread.run and runs_go_on):
                thread.calls = {}
                self.idle(thread)
        for run in self.runs:
            if run.status == "running" and not runs_go_on:
                run.status = "paused"
                run.seems_to_run = self.random.random() < 0.3
                if not run.seems_to_run:
                    self.tell(run, "status_idle")
        if self.outcome:
            self.end_grading("interrupted")
        if not self.is_busy():
            self.idle_session()

    def interrupt_child(self):
        if children := [t for t in self.threads if t.is_subagent and t.status in ("running", "blocked")]:
            child = self.random.choice(children)
            self.log.write("user.interrupt", session_thread_id=child.id)
            child.calls = {}
            self.idle(child)

    def reach_budget(self):
        self.list_unread_reports()
        self.is_capped = True
        for thread in self.threads:
            if thread.status in ("starting", "running"):
                self.idle(thread, "budget_reached")
        for run in self.runs:
            if run.status == "running":
                run.status = "capped"
                self.tell(run, "status_idle")
        self.idle_session()

    def raise_budget(self):
        self.cap, self.is_capped = self.cap * 2, False
        self.log.write("session.updated", budget=self.budget(), metadata={})
        self.log.wait(1.7)
        self.run_session()
        for run in self.runs:
            if run.status == "capped":
                run.status = "running"
                self.tell(run, "status_running")
        for thread in self.threads:
            if thread.status == "capped":
                self.wake(thread)

    def terminate(self):
        self.error("terminal", "unknown_error")
        self.log.status, self.is_closed = "terminated", True
        for _ in range(self.random.choice((1, 2))):
            self.log.write("session.status_terminated")
            self.declare("terminated")

    def remove(self, truth):
        """Delete or archive a session at rest. Only the object shows an archive."""
        truth = truth if truth in ("done", "failed") else "terminated"
        self.log.status, self.is_closed = "terminated", True
        if self.random.random() < 0.3:
            self.log.write("session.deleted")
        else:
            self.log.archived_at = stamp(self.log.time)
            self.log.add(self.log.session)
            for run in self.runs:
                self.declare(truth)
                self.tell(run, "status_ended", result={"type": "stopped"})
        self.declare(truth)


def stop_reason(reason, calls):
    return {"type": "requires_action", "event_ids": calls} if calls else {"type": reason}


def message_from(thread, content):
    sender = {"from_session_thread_id": thread.id, "from_agent_name": thread.name}
    return {"type": "agent.thread_message_received", **sender, "content": content}

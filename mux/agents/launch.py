"""Builds an agent's command line, and the folder that its run works from."""

import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mux.agents import (
    accounts,
    briefs,
    catalog,
    environment,
    launch_orders,
    logs,
    mcp_access,
    prompts,
    sandboxing,
    secrets,
)
from mux.agents.adapter import HOOKS_DIR, LaunchArgs, LaunchContext, adapter_of, needs_setup
from mux.agents.spool import Spool
from mux.config.profile import Profile
from mux.config.schema import Config
from mux.errors import BadInput
from mux.model import Delivery, Purpose, Run, Spec, Task
from mux.sandbox import bubblewrap, logins
from mux.util.files import private_dir, write_private
from mux.util.process import MARK
from mux.workspace import Workspace

_LONGEST_ARGUMENT = 100_000  # Linux refuses an argument of 128 KB.
_HOOK_SCRIPT = "signal.sh"
_PROMPT = re.compile(r"\{prompt(_file)?\}")
_PLACEHOLDER = re.compile(r"\{(prompt|prompt_file|conversation|model|hooks|task_dir)\}")


@dataclass(frozen=True)
class Launch:
    """A prepared launch. The prompt is either `passed` as an argument or left `to_paste`."""

    pane_command: list[str]
    program: str
    conversation: str | None
    prepared: LaunchArgs
    passed: bool
    to_paste: str


def check_options(name: str, agent: Profile, spec: Spec) -> None:
    """Raise if the task has an option that the agent would silently ignore."""
    if spec.model and not agent.model_args and "{model}" not in "".join(agent.command or []):
        raise BadInput(
            f"the agent `{name}` cannot be given a model",
            f'Add model_args = ["--model", "{{model}}"] under [agents.{name}].',
        )
    if spec.yolo and not (agent.yolo_args or agent.unrestricted):
        raise BadInput(
            f"the agent `{name}` has no --yolo mode", f"Add `yolo_args` under [agents.{name}]."
        )
    if spec.read_only and spec.yolo:
        raise BadInput("a task cannot be both --read-only and --yolo", "Give one of them.")
    if spec.read_only and not agent.has_read_only_mode:
        raise BadInput(
            f"the agent `{name}` has no read-only mode",
            f"Add `read_only_args` under [agents.{name}].",
        )


def fill(words: list[str], values: Mapping[str, str]) -> list[str]:
    """Fill the placeholders in a profile's arguments. Placeholders inside a value stay as is."""
    known = {"hooks": str(HOOKS_DIR), **values}
    return [_PLACEHOLDER.sub(lambda found: known.get(found[1], ""), word) for word in words]


def prepare(
    ws: Workspace,
    task: Task,
    run: Run,
    previous: Run | None,
    config: Config,
    user_env: Mapping[str, str],
    *,
    resume_prompt: str,
    variables: Mapping[str, str],
    steps: Sequence[launch_orders.Step],
    record_baseline: Sequence[str],
    afresh: bool = False,
    has_moved: bool = False,
) -> Launch:
    """Write the files that the pane's launcher needs, and return its command.

    The conversation of `previous` is resumed if possible, unless `afresh` is set. It is sent
    `resume_prompt`; if that is empty, the agent waits for its next message.
    """
    agent = catalog.profile(config, run.agent)
    adapter = adapter_of(agent)
    folder = ws.run_dir(task.id, run.id)
    worktree = Path(task.worktree or "")
    env = environment.for_worktree(ws, user_env, own=worktree) | dict(variables)
    env |= secrets.for_agent(ws, config, run.agent, env)
    private_dir(Spool(folder).folder)

    brief = briefs.brief(ws, task, config, agent)
    earlier = None if brief and _never_got_prompt(ws, task) else previous
    is_sandboxed = bubblewrap.is_used_for(task)
    talk = previous.conversation if previous else task.conversation
    if would_keep_mode(ws, task, agent, talk):
        afresh = True
    elif talk:
        sandboxing.move_conversation(ws, task, agent, env, talk)
    was_sandboxed = bool(previous and logins.is_sandboxed(ws.run_dir(task.id, previous.id)))
    if previous and not sandboxing.can_move_conversation(agent):
        afresh |= is_sandboxed != was_sandboxed
    logs.save_pattern(folder, pattern := sandboxing.log_pattern(ws, task, agent, env))
    has_talked = task.conversation or ws.board.turns.of_task(task.id)
    if not previous and pattern and task.conversation and logs.find(pattern, task.conversation):
        earlier = replace(run, conversation=task.conversation)
    if earlier and (afresh or earlier.lost or _was_adopted_since(ws, earlier)):
        earlier = replace(earlier, agent="", conversation=None)
    known = earlier.conversation if earlier and has_talked else None
    resumable = bool(known and (not pattern or logs.find(pattern, known)))
    command, conversation, prompt = _startup(run, earlier, agent, resumable, brief, resume_prompt)
    resumed = resumable and conversation == known
    if resumed:
        prompt = sandboxing.with_notice(ws, task, prompt, was_inside=was_sandboxed)
    prompt = briefs.labelled(prompt, agent)
    args, asks_nothing = [*command[1:]], task.yolo or (is_sandboxed and not task.read_only)
    tail = args[args.index("--") :] if "--" in args else []
    args = args[: len(args) - len(tail)]
    args += (agent.model_args if task.model else []) + (agent.yolo_args if asks_nothing else [])
    args += agent.read_only_args if task.read_only else []
    env |= agent.read_only_env if task.read_only else {}
    if not any(map(_PROMPT.search, command)) and (agent.prompt_on_resume or not resumed):
        tail = [*tail, *agent.prompt_args] if prompt else tail
    passed = bool(prompt) and any(map(_PROMPT.search, [*args, *tail]))

    values = {"conversation": conversation or "", "model": task.model or ""}
    values["task_dir"] = str(sandboxing.own_files(ws, task))
    if "{prompt_file}" in "".join([*args, *tail]):
        values["prompt_file"] = str(prompts.save(ws, task.id, prompt))
    too_long = len(prompt.encode()) > _LONGEST_ARGUMENT
    if passed:
        text = prompts.pointer(ws, task.id, prompt) if too_long else prompt
        values["prompt"] = prompts.padded(text, agent)

    def filled(words: list[str]) -> list[str]:
        return fill([word for word in words if prompt or word != "{prompt}"], values)

    program = catalog.find_program(command[0], user_env) or command[0]
    prepared = LaunchArgs([*filled(args), *task.agent_args])
    if agent.hooks:
        write_private(folder / _HOOK_SCRIPT, _hook_script())
        prompts.save_for_hook(folder, agent, prompts.restatement(ws, task, brief))
    if agent.steer_event and not needs_setup(agent, env):
        private_dir(folder / prompts.STEERING_FOLDER)
    if adapter:
        texts = private_dir(prompts.texts_dir(ws, task.id))
        address = mcp_access.await_address(ws, task.id) if config.mcp and agent.mcp else None
        tools = address.url if address else None
        env |= mcp_access.variables(ws, run, tools, env) if tools else {}
        context = LaunchContext(
            agent=agent,
            program=program,
            run_dir=folder,
            texts=texts,
            worktree=worktree,
            checkout=ws.root,
            env=env,
            compact_at=config.compact_at(agent),
            prompt_in_file=too_long,
            tools=tools,
            has_moved=has_moved and resumed,
            is_sandboxed=is_sandboxed,
        )
        prepared = adapter.prepare(
            context, sandboxing.with_own_sandbox(ws, config, task, context, prepared.args)
        )

    identity = {"MUX_TASK": str(task.id), "MUX_RUN": str(folder), MARK: run.token}
    environment.save(folder / environment.RUN_ENV_FILE, user_env)
    for_steps = bubblewrap.prefix(ws, config, task, worktree, env) if steps else []
    confined = sandboxing.for_run(ws, config, task, agent, program, folder, env)
    pane_command = launch_orders.write(
        folder,
        [*confined, *config.wrap, program, *prepared.args, *filled(tail)],
        {**env, **prepared.env, **identity},
        worktree,
        steps=[(name, shown, [*for_steps, *argv]) for name, shown, argv in steps],
        record_baseline=record_baseline,
        must_pass=not previous,  # An agent that broke the set-up must be able to fix it.
    )
    accounts.save(ws, run, accounts.of_agent(ws, config, run.agent, user_env))
    # The run may have ended by the time that its work is reviewed, or is found to conflict.
    if config.review.auto or config.send_back_failures:
        environment.save(environment.review_env_file(ws, task.id), user_env)
    return Launch(pane_command, program, conversation, prepared, passed, "" if passed else prompt)


def would_keep_mode(ws: Workspace, task: Task, agent: Profile, conversation: str | None) -> bool:
    """Whether the conversation, if resumed, would stay in a mode that the task has left."""
    if not (conversation and agent.resume_keeps) or task.mode in agent.resume_keeps:
        return False
    return not ws.board.runs.modes_of(conversation).isdisjoint(agent.resume_keeps)


def update_hook_script(run_dir: Path) -> None:
    """An agent can outlast an upgrade, and its hook must agree with the supervisor."""
    copy, text = run_dir / _HOOK_SCRIPT, _hook_script()
    if copy.exists() and copy.read_text("utf-8") != text:
        write_private(copy, text)


def _hook_script() -> str:
    return (HOOKS_DIR / _HOOK_SCRIPT).read_text("utf-8")


def _never_got_prompt(ws: Workspace, task: Task) -> bool:
    """Whether every earlier run ended before its prompt could be typed."""
    firsts = [sent for sent in ws.board.outbox.of_task(task.id) if sent.purpose is Purpose.BRIEF]
    untyped = all(sent.state is Delivery.DROPPED for sent in firsts)
    return untyped and not (task.conversation or ws.board.turns.of_task(task.id))


def _was_adopted_since(ws: Workspace, run: Run) -> bool:
    """Whether a later task has its conversation now. Two agents must not write to one log."""
    return bool(run.conversation and ws.board.tasks.adopter_of(run.conversation, after=run.task_id))


def _startup(
    run: Run, previous: Run | None, agent: Profile, resumable: bool, brief: str, resume_prompt: str
) -> tuple[list[str], str | None, str]:
    """The command, the conversation's id and the first prompt."""
    command = agent.command or []

    def with_args(more: list[str]) -> list[str]:
        end = command.index("--") if "--" in command else len(command)
        return [*command[:end], *more, *command[end:]]

    if previous and previous.agent == run.agent:
        nudge = "" if agent.unrestricted else resume_prompt
        known = previous.conversation
        if agent.resume:
            return agent.resume, known, nudge
        if agent.resume_args and resumable:
            return with_args(agent.resume_args), known, nudge
    wants_id = agent.session_args or "{conversation}" in "".join(command)
    conversation = str(uuid.uuid4()) if wants_id else None
    if previous and agent.unrestricted:
        brief = ""
    elif previous:
        begun = prompts.for_work_in_progress(brief)
        brief = f"{begun}\n\n{resume_prompt}".rstrip() if brief else resume_prompt
    return with_args(agent.session_args), conversation, brief

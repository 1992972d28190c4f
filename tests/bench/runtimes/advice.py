"""Oversubscribes a runtime, does what doctor prints, and sees whether the fault is gone."""

import contextlib
import json
import os
import re
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import busy
from table import Runtime

TOO_MANY = 4
THREAD_FAULTS = {"oversubscribed", "stacked", "escaped"}
# Outside load, or the phase that a job is in, can mislead one look.
LOOKS = 6

Finding = dict[str, str]


@dataclass(frozen=True)
class Start:
    command: list[str]
    env: dict[str, str]
    cpu: int | None = None  # the one that all its threads are put on once it works


@contextlib.contextmanager
def started(runtime: Runtime, start: Start) -> Iterator[busy.Job]:
    with busy.start(start.command, start.env, runtime.ready) as job:
        job.busy_masks(busy.SLICE_NS)
        for task in busy.tasks(job.process.pid) if start.cpu is not None else ():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(task.name), {start.cpu})
        yield job


def thread_faults(job: busy.Job, env: dict[str, str]) -> list[Finding]:
    command = ["numapin", "doctor", "--json", str(job.process.pid)]
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    if result.returncode not in (0, 3):
        raise busy.JobError(f"doctor failed: {result.stderr}{job.output()[-2000:]}")
    return [each for each in json.loads(result.stdout)["findings"] if each["id"] in THREAD_FAULTS]


def diagnose(job: busy.Job, env: dict[str, str], fault: str) -> Finding:
    """What two looks agree on."""
    fixes = set()
    for _ in range(LOOKS):
        for finding in thread_faults(job, env):
            if finding["id"] == fault and finding["fix"] in fixes:
                print(f"  {fault}: {finding['evidence']}", flush=True)
                return finding
            fixes.add(finding["fix"])
    raise busy.JobError(f"doctor does not find it {fault}")


def is_mended(runtime: Runtime, job: busy.Job, env: dict[str, str], advice: str) -> bool:
    """By the kernel's clocks and by doctor. Prints one line."""
    for _ in range(LOOKS):
        count = job.count(runtime.hops)
        faults = [f"{each['id']}: {each['evidence']}" for each in thread_faults(job, env)]
        if count.threads > len(count.cpus):
            faults.append(f"{count.threads} threads are busy on {len(count.cpus)} CPUs")
        if not faults:
            break
    print(f"    {advice}: {'FAILED, ' + '; '.join(faults) if faults else 'mended'}", flush=True)
    return not faults


def follow(runtime: Runtime, words: Callable[[str], list[str]], start: Start, text: str) -> Start:
    """Does what each sentence says, as a reader would. Raises LookupError for any other."""
    for sentence in re.split(r"(?<=\.) (?=[A-Za-z])", text):
        if match := re.search(r"(?:takes|^Change) (\w+)=(?:\d+ to )?(\d+)", sentence):
            start = replace(start, env=start.env | {match[1]: match[2]})
        elif match := re.match(r"Change (-\S+) \d+ to (\d+)", sentence):
            command = list(start.command)
            command[command.index(match[1]) + 1] = match[2]
            start = replace(start, command=command)
        elif (match := re.match(r"Set (.+) to (\d+):", sentence)) and runtime.api in match[1]:
            start = replace(start, command=words(runtime.remedy.format(threads=match[2])))
        elif (match := re.match(r"Run at most (\d+) of", sentence)) and runtime.remedy:
            start = replace(start, command=words(runtime.remedy.format(threads=match[1])))
        elif sentence.startswith("Set the property ENABLE_CPU_PINNING to false"):
            start = replace(start, command=[*start.command, "unpinned"])
        else:
            raise LookupError(f"this advice does not apply to it: {sentence}")
    return start


def mend(runtime: Runtime, words: Callable[[str], list[str]], start: Start) -> Iterator[bool]:
    """Tries the fix, and the note's other way where there is one."""
    with started(runtime, start) as job:
        if runtime.escapes:
            repin = f"numapin repin {job.process.pid} --force --on-cpus {start.cpu}"
            subprocess.run(repin.split(), env=start.env, check=True, capture_output=True)
        finding = diagnose(job, start.env, "escaped" if runtime.escapes else "oversubscribed")
        fix, kind = finding["fix"], finding["fix_kind"]
        if kind == "command":
            subprocess.run(["sh", "-c", fix], env=start.env, check=True, capture_output=True)
            yield is_mended(runtime, job, start.env, fix)
            return
    if kind == "restart":
        with started(runtime, Start(["sh", "-c", f"exec {fix}"], start.env)) as job:
            yield is_mended(runtime, job, start.env, fix)
    if runtime.escapes and kind == "restart":
        return
    sentences = finding["advice"] if kind == "restart" else fix
    with started(runtime, follow(runtime, words, start, sentences)) as job:
        yield is_mended(runtime, job, start.env, sentences)


def check(
    runtime: Runtime, words: Callable[[str], list[str]], env: dict[str, str], cpu: int
) -> Iterator[bool]:
    too_many = dict.fromkeys(runtime.obeys or runtime.crowded_by, str(TOO_MANY))
    start = Start(words(runtime.command), env | too_many, cpu if runtime.narrow else None)
    return mend(runtime, words, start)

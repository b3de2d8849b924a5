"""An actor with no language model. It follows the first procedure served, and else explores.

It knows how a text game is worded (go to, open, take, put, numbered things), and no task types.
"""

import random
import re
from collections import Counter

from benchmarks.prequential.events import Result
from benchmarks.prequential.react import MAX_ACTIONS
from wellworn import SkillStep, Step

_MOVE = "go to "
_IDLE = ("look", "examine", "inventory", "close", "help")
_THING = re.compile(r"[a-z]+ \d+")
_NOT_NOUNS = {
    *("a", "some", "the", "two", "it", "them", "and", "in", "on", "at", "with", "under"),
    *("find", "put", "look", "examine", "clean", "heat", "hot", "cool"),
}


def play(game, recall, searches_at_random=False):
    task, observation = game.reset()
    context = recall(task)
    records = [item.record for item in context.items] if context else []
    follower, steps = Follower(task, records, searches_at_random), []
    while not observation.won and len(steps) < MAX_ACTIONS:
        command = follower.choose(observation.commands)
        observation = game.step(command)
        follower.note(command, observation.text)
        steps.append(Step(command, observation.text))
    return Result(task, float(observation.won), observation.won, steps, actor_steps=len(steps))


def first_procedure(records, task):
    for record in records:
        if record.kind == "skill":
            return list(record.procedure)
        if record.kind == "episode" and record.outcome == 1:
            return adapted(record, task)
    return []


def adapted(episode, task):
    """An episode's steps with this task's nouns. Its search was of another room, and is dropped."""
    swaps = dict(zip(nouns(episode.text), nouns(task), strict=False))
    plan, way = [], []
    for step in episode.steps:
        is_refused = (step.observation or "").startswith("Nothing happens")
        if is_refused or step.action.startswith(_IDLE) or not _THING.search(step.action):
            continue
        action = _THING.sub(lambda found: swaps.get(_kind(found[0]), _kind(found[0])), step.action)
        if action.startswith(_MOVE):
            way = [action]
        elif action.startswith("open "):
            way.append(action)
        else:
            is_found_by_search = action.startswith(("take ", "use "))
            plan += [] if is_found_by_search else way
            plan.append(re.sub(r" from \w+", " from <place>", action))
            way = []
    return [SkillStep(action) for action in plan]


def nouns(task):
    return [word for word in re.findall(r"[a-z]+", task.lower()) if word not in _NOT_NOUNS]


class Follower:
    def __init__(self, task, records, searches_at_random):
        self.words = _words(task)
        self.luck = random.Random(task)
        self.searches_at_random = searches_at_random
        self.plan = first_procedure(records, task)
        self.seen = {}  # Each place visited, and the things there.
        self.here = self.held = None
        self.placed, self.tried = set(), set()
        self.has_news = False  # What it holds has changed since it last put it anywhere.

    def note(self, command, text):
        verb, things = command.split()[0], _THING.findall(command)
        if verb == "go":
            self.here = things[0]
        if verb in ("go", "open"):
            self.seen[self.here] = set(_THING.findall(text)) - {self.here}
        elif verb in ("put", "move"):
            self.placed.add(things[0])
            self.held = None
        elif verb == "take":
            self.held = things[0]
            self.has_news = self.held not in self.placed
            self.seen.get(self.here, set()).discard(self.held)
            self.tried = {tried for tried in self.tried if not tried.startswith("use")}
        elif self.held in things:
            self.has_news = True
            self.tried = {tried for tried in self.tried if not tried.startswith(("put", "move"))}
        self.tried.add(command)

    def choose(self, commands):
        return self._follow(commands) or self._improvise(commands)

    def _follow(self, commands):
        while self.plan:
            step = self.plan[0]
            is_search = step.action.startswith((_MOVE, "open ")) and "<" in step.action
            fitting = [] if is_search else self._fitting(step.action, commands)
            if fitting:
                del self.plan[0]
                return fitting[0]
            is_needed = not (is_search or step.optional or step.condition)
            if is_needed and not step.action.startswith((_MOVE, "open ", *_IDLE)):
                return self._search(commands, _words(step.action) & self.words or self.words)
            del self.plan[0]
        return None

    def _fitting(self, action, commands):
        parts = [
            r".+" if "<" in word else re.escape(word) + r"(?: \d+)?" for word in action.split()
        ]
        pattern = re.compile(" ".join(parts))
        free = (c for c in commands if not self.placed.intersection(_THING.findall(c)))
        found = [command for command in free if pattern.fullmatch(command)]
        if "<" in action:  # An open slot is filled from the task.
            found = [c for c in found if self.words.intersection(map(_kind, _THING.findall(c)[:1]))]
        is_there = self.here and pattern.fullmatch(_MOVE + self.here)
        return [] if is_there else found

    def _search(self, commands, wanted):
        """Opens what is here, or goes where a wanted thing was seen or may be."""
        if (opening := f"open {self.here}") in commands and opening not in self.tried:
            return opening
        places = [command.removeprefix(_MOVE) for command in commands if command.startswith(_MOVE)]
        self.luck.shuffle(places)
        for place in places:
            if any(_kind(thing) in wanted for thing in self.seen.get(place, set()) - self.placed):
                self.seen[place] = set()
                return _MOVE + place
        unseen = [place for place in places if place not in self.seen] or places
        if self.searches_at_random:
            return _MOVE + unseen[0]
        # The search rule: one place of each kind before a second of any, so few drawers are opened.
        visits = Counter(map(_kind, self.seen))
        return _MOVE + min(unseen, key=lambda place: visits[_kind(place)])

    def _improvise(self, commands):
        """Tries once each thing that can be done to what the task names."""
        options = [c for c in commands if c not in self.tried and self._bears_on_task(c)]
        if options:
            return max(options, key=lambda command: len(_words(command) & self.words))
        named = [c for c in commands if c.startswith(_MOVE) and _words(c[6:]) & self.words]
        if self.held and self.has_news and named:
            self.has_news = False
            return named[0]
        return self._search(commands, self.words - {_kind(self.held or "")})

    def _bears_on_task(self, command):
        verb, kinds = command.split()[0], [_kind(thing) for thing in _THING.findall(command)]
        if verb in ("go", *_IDLE) or not kinds:
            return False
        if verb == "take" and _THING.findall(command)[0] in self.placed:
            return random.Random(f"{sorted(self.seen)}").random() < 0.5
        return self.words.issuperset(kinds if verb in ("put", "move") else kinds[:1])


def _words(text):
    return set(re.findall(r"[a-z]+", re.sub(r"<\w+>", "", text.lower())))


def _kind(thing):
    return thing.partition(" ")[0]

"""The lifecycle node: configuring loads the model and the store, and activating starts the frames."""

import ctypes
import time
import traceback
from threading import Event

from lifecycle_msgs.srv import ChangeState
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

from novelty_perception.action import LearnCategory, WhereIs
from novelty_perception.api import Perception
from novelty_perception.errors import ErrorCode, NoveltyError
from novelty_perception.memory import Memory
from novelty_perception.progress import Progress
from novelty_perception.ros.conversions import ros_text
from novelty_perception.ros.diagnostics import ERROR, OK, WARN, Health, publish_diagnostics
from novelty_perception.ros.fleet import Fleet
from novelty_perception.ros.parameters import Parameters
from novelty_perception.ros.pipeline import Outputs, Pipeline
from novelty_perception.ros.servers.actions import serve_action
from novelty_perception.ros.servers.activation import Activation
from novelty_perception.ros.servers.learn import learn_category
from novelty_perception.ros.servers.learn_queue import MAX_LEARN_JOBS, LearnQueue
from novelty_perception.ros.servers.services import Services
from novelty_perception.ros.servers.where_is import MAX_SEARCHES, Search
from novelty_perception.settings import Settings


class NoveltyNode(LifecycleNode):
    def __init__(self) -> None:
        super().__init__('novelty')
        self._perception: Perception | None = None
        self._memory: Memory | None = None
        self._activation: Activation | None = None
        self._fleet: Fleet | None = None
        self._configure_failure = ''
        self._exiting = Event()
        self._settings_source = Parameters(self, self._apply_settings)
        self._outputs = Outputs.of(self)
        self._learning = LearnQueue(self)
        self._queues = (
            self._learning.queue,
            Services(self, self._current_activation, self._learning).queue,
            serve_action(self, WhereIs, 'where_is', MAX_SEARCHES, self._current_activation,
                         lambda goal: Search(goal, self.get_clock()).answer(self._learning)),
            serve_action(self, LearnCategory, 'learn_category', MAX_LEARN_JOBS, self._current_activation,
                         lambda goal: learn_category(self._learning, goal)))
        publish_diagnostics(self, self._health)
        self._refuse_impossible_transitions()

    def autostart(self) -> None:
        if self._settings_source.settings.autostart and self.trigger_configure() == TransitionCallbackReturn.SUCCESS:
            self.trigger_activate()

    def cancel_work(self, timeout: float) -> None:
        """Stop all work before the process exits, and wait up to `timeout` seconds for the replies to go out."""
        self._exiting.set()
        if activation := self._activation:
            activation.ended.set()
            self._learning.cancel_web_jobs()
            activation.pipeline.stop()
        deadline = time.monotonic() + timeout
        while self._unanswered() and time.monotonic() < deadline:
            time.sleep(0.02)
        if activation:
            activation.memory.save()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            perception = Perception(self._settings_source.settings, progress=Progress(self._log_step, self._exiting))
            perception.second_looks.waits = False
            perception.load()
            perception.categories()
            memory = Memory(perception)
            _give_back_memory()
            perception.second_looks.start(then=lambda: _prepare_second_looks(perception))
        except Exception as error:  # rclpy would swallow it without a word
            expected = isinstance(error, NoveltyError)
            self._configure_failure = ros_text(f'Configuring failed: {error if expected else repr(error)}')
            self.get_logger().error(self._configure_failure if expected else ros_text(traceback.format_exc()))
            return TransitionCallbackReturn.FAILURE
        self._perception, self._memory, self._configure_failure = perception, memory, ''
        return super().on_configure(state)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        assert self._perception and self._memory is not None
        pipeline = Pipeline(self, self._perception, self._memory, self._outputs)
        self._activation = Activation(self._perception, self._memory, pipeline)
        self._fleet = Fleet(self, self._perception, self._memory) if self._perception.settings.fleet.name else None
        self.get_logger().info(f'Active, and listening to {pipeline.camera.topic}.')
        return super().on_activate(state)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._end_activation()
        return super().on_deactivate(state)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._release()
        return super().on_cleanup(state)

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._release()
        return super().on_shutdown(state)

    def on_error(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._release()
        return super().on_error(state)

    def _end_activation(self) -> None:
        activation, self._activation = self._activation, None
        fleet, self._fleet = self._fleet, None
        if fleet:
            fleet.close()
        if activation:
            activation.ended.set()
            self._learning.cancel_web_jobs()
            activation.pipeline.close()
            activation.memory.save()

    def _release(self) -> None:
        self._end_activation()
        if self._perception:
            self._perception.second_looks.stop()
        self._perception = self._memory = None

    def _refuse_impossible_transitions(self) -> None:
        """rclpy raises out of the executor when it is asked, by id, for a transition that this state lacks."""
        change_state = self._service_change_state.callback

        def checked(request: ChangeState.Request, response: ChangeState.Response) -> ChangeState.Response:
            possible = [transition[0] for transition in self._state_machine.available_transitions]
            if request.transition.label or request.transition.id in possible:
                return change_state(request, response)
            self.get_logger().warning(f'There is no transition {request.transition.id} from {self._state_name()}.')
            return ChangeState.Response(success=False)

        self._service_change_state.callback = checked

    def _apply_settings(self, settings: Settings) -> None:
        if self._perception:
            self._perception.configure(settings)
        if self._activation:
            self._activation.pipeline.worker.set_max_rate(settings.max_rate)

    def _current_activation(self) -> Activation:
        if not self._activation:
            raise NoveltyError(ErrorCode.NOT_ACTIVE, self._why_inactive())
        return self._activation

    def _unanswered(self) -> int:
        return sum(queue.unanswered for queue in self._queues)

    def _state_name(self) -> str:
        return str(self._state_machine.current_state[1])

    def _why_inactive(self) -> str:
        return self._configure_failure or f'The node is {self._state_name()}, not active.'

    def _log_step(self, stage: str, done: int, total: int) -> None:
        self.get_logger().info(f'{stage.capitalize()}: {done / max(total, 1):.0%}', throttle_duration_sec=2)

    def _health(self) -> dict[str, Health]:
        if not self._activation:
            return {'node': Health(ERROR if self._configure_failure else WARN, self._why_inactive())}
        values = {'learning': self._learning.status, 'unanswered requests': str(self._unanswered())}
        pipeline = self._activation.pipeline
        return {'node': Health(OK, 'The node is active.', values), 'camera': pipeline.health(),
                'position': pipeline.projector.health(), 'memory': pipeline.mapper.health(),
                'store': _store_health(self._activation.perception),
                'language': _language_health(self._activation.perception),
                **({'fleet': self._fleet.health()} if self._fleet else {})}


def _prepare_second_looks(perception: Perception) -> None:
    perception.second_look()
    _give_back_memory()


def _give_back_memory() -> None:
    """glibc would keep the hundreds of megabytes that building a model has freed."""
    ctypes.CDLL(None).malloc_trim(0)


def _language_health(perception: Perception) -> Health:
    problems = perception.language_problems()
    return Health(WARN, ' '.join(problems)) if problems else Health(OK, f'Language is {perception.settings.language}.')


def _store_health(perception: Perception) -> Health:
    try:
        values = {'categories': str(len(perception.categories()))}
        problems = perception.problems()
    except NoveltyError as error:
        return Health(ERROR, str(error))
    return Health(WARN, ' '.join(problems), values) if problems else Health(OK, 'The store is in order.', values)

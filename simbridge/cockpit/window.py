"""The driver's window, and the event queue that all windows and devices share."""

import os
import time
from typing import Self

import pygame

from simbridge.cockpit.input.devices import DeviceRegistry
from simbridge.cockpit.ui.theme import REFERENCE_SIZE
from simbridge.core.errors import BackendError, InputError, Parameter

_DIALOG_FRAME_PERIOD_S = 1 / 30
_SDL_HINTS = {
    "SDL_RENDER_SCALE_QUALITY": "linear",
    # These keep the wheel and the full-screen view active while the operator's window has the focus.
    "SDL_JOYSTICK_ALLOW_BACKGROUND_EVENTS": "1",
    "SDL_VIDEO_MINIMIZE_ON_FOCUS_LOSS": "0",
    "SDL_MOUSE_FOCUS_CLICKTHROUGH": "1",
}


class WindowClosedError(Exception):
    """The user closed the window."""


class DialogCancelledError(WindowClosedError):
    """The user pressed Escape in a dialog."""


def open_display() -> None:
    """Initialize SDL's video subsystem. `Window` calls this; call it earlier to fail before writing files.

    Raises:
        BackendError: No display is available.
    """
    for name, value in _SDL_HINTS.items():
        os.environ.setdefault(name, value)
    try:
        pygame.display.init()
    except pygame.error as error:
        raise BackendError(f"cannot open a window: {error}") from error
    driver = pygame.display.get_driver()
    if driver in ("offscreen", "dummy") and "SDL_VIDEODRIVER" not in os.environ:
        raise BackendError("cannot open a window: there is no display; a headless run needs none")
    if driver == "x11":  # Without a GPU, SDL would copy each frame through software OpenGL.
        os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")


class Window:
    """A resizable window of `size` on `display_index`. Use it as a context manager, which shuts SDL down."""

    def __init__(
        self, size: tuple[int, int] = REFERENCE_SIZE, *, full_screen: bool = False, display_index: int = 0
    ) -> None:
        open_display()
        if display_index >= (display_count := pygame.display.get_num_displays()):
            parameter = Parameter("display_index", option="--display")
            raise InputError(
                t"{parameter}: no display {display_index + 1}; this computer has {display_count}"
            )
        self._size, self.display_index = size, display_index
        pygame.display.set_caption("simbridge")
        self._set_mode(full_screen)
        self.devices = DeviceRegistry()

    @property
    def surface(self) -> pygame.Surface:
        """The frame buffer. Resizing the window can replace it."""
        surface = pygame.display.get_surface()
        assert surface
        return surface

    def poll_events(self) -> list[pygame.Event]:
        """Handle hot-plugging and F11, and return all pending events. Raises WindowClosedError on close."""
        events = pygame.event.get()
        for event in events:
            self.devices.handle_event(event)
            if event.type == pygame.QUIT or (event.type == pygame.WINDOWCLOSE and event.window is None):
                raise WindowClosedError
            if get_pressed_key(event) == pygame.K_F11:
                self._set_mode(not self.is_full_screen)
        return events

    def wait_for_dialog_events(self) -> list[pygame.Event]:
        """Flip the display, sleep for one frame, and poll. Raises DialogCancelledError on Escape."""
        pygame.display.flip()
        time.sleep(_DIALOG_FRAME_PERIOD_S)
        events = self.poll_events()
        if pygame.K_ESCAPE in map(get_pressed_key, events):
            raise DialogCancelledError
        return events

    def _set_mode(self, full_screen: bool) -> None:
        self.is_full_screen = full_screen
        if full_screen:
            # Rendering at no more than the window's height, and upscaling, keeps the frame time unchanged.
            desktop_width, desktop_height = pygame.display.get_desktop_sizes()[self.display_index]
            height = min(desktop_height, self._size[1])
            size = (round(desktop_width * height / desktop_height), height)
            pygame.display.set_mode(
                size, pygame.FULLSCREEN | pygame.SCALED, display=self.display_index, vsync=1
            )
        else:
            pygame.display.set_mode(self._size, pygame.RESIZABLE, display=self.display_index)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pygame.mixer.quit()
        pygame.joystick.quit()
        pygame.display.quit()


def get_pressed_key(event: pygame.Event) -> int | None:
    """Return the key code if `event` is a key press. The keypad's Enter maps to `K_RETURN`."""
    if event.type != pygame.KEYDOWN:
        return None
    return pygame.K_RETURN if event.key == pygame.K_KP_ENTER else int(event.key)


def get_pressed_digit(event: pygame.Event) -> int | None:
    """Return the digit if `event` presses a number-row or keypad key. Scancodes avoid any need for Shift."""
    if event.type == pygame.KEYDOWN:
        for scancode_of_1 in (pygame.KSCAN_1, pygame.KSCAN_KP_1):
            if scancode_of_1 <= event.scancode <= scancode_of_1 + 9:
                return (event.scancode - scancode_of_1 + 1) % 10
    return None

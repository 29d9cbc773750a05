"""Moves messages from one queue to another, through any failover. The arguments are FROM, TO and the nodes' URLs."""

import sys
from typing import Any

from proton import Delivery
from proton.handlers import MessagingHandler
from proton.reactor import Container


class Relay(MessagingHandler):
    def __init__(self) -> None:
        super().__init__(auto_accept=False)
        self.taken: dict[str, tuple[Delivery, Any]] = {}  # by the tag of the send

    def on_start(self, event: Any) -> None:
        connection = event.container.connect(urls=sys.argv[3:], heartbeat=5)
        event.container.create_receiver(connection, sys.argv[1])
        self.sender = event.container.create_sender(connection, sys.argv[2])

    def on_message(self, event: Any) -> None:
        sent = self.sender.send(event.message)
        self.taken[sent.tag] = event.delivery, event.message.body

    def on_accepted(self, event: Any) -> None:
        if event.delivery.tag in self.taken:
            delivery, body = self.taken.pop(event.delivery.tag)
            self.accept(delivery)
            print("moved", body, flush=True)

    def on_disconnected(self, event: Any) -> None:
        self.taken.clear()  # these come again, and dedup_by on the target drops any repeat
        event.transport.close_head()  # or Proton sits out two heartbeats after amqp:connection:forced


Container(Relay()).run()

"""Where alerts and alarms go."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

from aws_cdk import RemovalPolicy
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sns_subscriptions as subscriptions
from constructs import Construct

from tfstate_guard.chat import SECRET_VARIABLE, SERVICE_VARIABLE
from tfstate_guard_cdk._functions import HERE, python_function
from tfstate_guard_cdk._nag import acknowledge_wildcards
from tfstate_guard_deploy.options import Options
from tfstate_guard_deploy.permissions import any_key, chat_statements, cloudwatch_statements, reach_of
from tfstate_guard_deploy.resources import CHATS, DESCRIPTIONS, SERIOUS, TOPIC_DISPLAY_NAME, chat_function


class Topics(Construct):
    def __init__(self, scope: Construct, id: str, *, emails: Sequence[str]) -> None:
        super().__init__(scope, id)
        # CloudWatch can't publish through AWS's own key for SNS.
        self.key = kms.Key(
            self,
            "Key",
            description=DESCRIPTIONS["topics_key"],
            enable_key_rotation=True,
            removal_policy=RemovalPolicy.DESTROY,
        )
        self.text = self._topic("Text")
        self.json = self._topic("Json")
        # An alarm has no message attributes, and such a message passes no filter, even {"exists": false}.
        self.alarms = self._topic("Alarms")
        # `enforce_ssl` replaces the topic's default policy, and an alarm's action grants nothing.
        on_topic, on_key = cloudwatch_statements(HERE, self.alarms.topic_arn)
        self.alarms.add_to_resource_policy(iam.PolicyStatement.from_json(on_topic))
        self.key.add_to_resource_policy(iam.PolicyStatement.from_json(on_key))
        for email in emails:
            self._subscribe(partial(subscriptions.EmailSubscription, email))

    def add_chats(
        self, scope: Construct, options: Options, code: lambda_.Code
    ) -> dict[str, lambda_.Function]:
        """Each gets a function of its own, so that a retry for one repeats nothing in the other."""
        functions = {}
        for service, setting in CHATS.items():
            if not (secret := getattr(options, setting)):
                continue
            functions[service] = function = python_function(
                Construct(scope, service),
                chat_function(service),
                code=code,
                architecture=lambda_.Architecture.custom(options.architecture),
                environment={SERVICE_VARIABLE: service, SECRET_VARIABLE: secret},
                statements=chat_statements(HERE, secret, reach_of(HERE, options)),
            )
            acknowledge_wildcards(
                cast("Construct", function.role), [any_key(HERE)], "Only for its own secret."
            )
            self._subscribe(partial(subscriptions.LambdaSubscription, function))
        return functions

    def _subscribe(self, subscription: Callable[..., sns.ITopicSubscription]) -> None:
        """To serious alerts, and to every alarm."""
        serious = {"severity": sns.SubscriptionFilter.string_filter(allowlist=SERIOUS)}
        self.text.add_subscription(subscription(filter_policy=serious))
        self.alarms.add_subscription(subscription())

    def _topic(self, id: str) -> sns.Topic:
        return sns.Topic(self, id, display_name=TOPIC_DISPLAY_NAME, master_key=self.key, enforce_ssl=True)

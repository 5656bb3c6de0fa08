"""File systems, databases and analytics."""

from typing import Any

from tfstate_guard.catalogue.entry import (
    DELETED,
    NOT_FOUND,
    Batch,
    Entries,
    Lookup,
    described,
    find,
    get,
    kept,
    kind,
    parent,
    using,
    within,
)


def _listed(service: str, name: str, key: str = "Name", **options: Any) -> Lookup:
    """RDS and ElastiCache keep every name in lower case."""
    return find(f"{service}:Describe{name}s", name + key, fold=str.lower, **options)


def _efs(name: str) -> Lookup:
    dead = {"LifeCycleState": DELETED}
    return get(f"efs:Describe{name}s", f"{name}Id", f"{name}s[0]", not_found=f"{name}NotFound", dead=dead)


def _serverless(operation: str, item: str, same: dict[str, str], status: str = "status") -> Lookup:
    call = f"redshift-serverless:{operation}"
    return get(call, f"{item}Name", item, not_found=NOT_FOUND, dead={status: DELETED}, same=same)


# DocumentDB shares RDS's API and its permissions.
_DB_INSTANCE = _listed(
    "rds",
    "DBInstance",
    "Identifier",
    dead={"DBInstanceStatus": DELETED},
    same={"DbiResourceId": "{dbi_resource_id}"},
    created="InstanceCreateTime",
)
_DB_CLUSTER = _listed(
    "rds",
    "DBCluster",
    "Identifier",
    dead={"Status": DELETED},
    same={"DbClusterResourceId": "{cluster_resource_id}"},
    created="ClusterCreateTime",
)
_DB_SUBNET_GROUP = _listed("rds", "DBSubnetGroup")
_DB_CLUSTER_PARAMETERS = _listed("rds", "DBClusterParameterGroup")
_TABLE = described(
    "dynamodb",
    "Table",
    "Name",
    not_found=NOT_FOUND,
    dead={"TableStatus": DELETED},
    created="CreationDateTime",
)
_TABLE_POLICY = get(
    "dynamodb:GetResourcePolicy",
    {"ResourceArn": "{resource_arn}"},
    not_found=(NOT_FOUND, "PolicyNotFoundException"),
    same={"RevisionId": "{revision_id}"},
)
_DOMAIN = find("opensearch:ListDomainNames", {"DomainName": "{domain_name}"})
_GLUE_DATABASE = get(
    "glue:GetDatabase",
    {"CatalogId": "{catalog_id}", "Name": "{name}"},
    "Database",
    not_found="EntityNotFoundException",
    created="CreateTime",
)

TYPES: Entries = {
    # Getting one shows its SQL.
    "aws_athena_named_query": find(
        "athena:ListNamedQueries", "@", {"WorkGroup": "{workgroup}"}, items="NamedQueryIds"
    ),
    "aws_athena_workgroup": kind(
        find("athena:ListWorkGroups", "Name", created="CreationTime", next_page="NextToken"),
        kept_if={"id": "primary"},
    ),
    "aws_db_instance": kind(
        # This id survives a rename, and is never reused.
        find(
            "rds:DescribeDBInstances",
            {"DbiResourceId": "{resource_id}"},
            {"Filters": [{"Name": "dbi-resource-id", "Values": Batch("{resource_id}", 100)}]},
            dead={"DBInstanceStatus": DELETED},
        ),
        using(_DB_INSTANCE, id="{identifier}"),
        import_id="{identifier}",
    ),
    "aws_db_instance_role_association": find(
        "rds:DescribeDBInstances",
        {"DBInstanceIdentifier": "{db_instance_identifier}", "RoleArn": "{role_arn}"},
        nested="AssociatedRoles",
        fold=str.lower,
    ),
    "aws_db_option_group": get(
        "rds:DescribeOptionGroups",
        "OptionGroupName",
        "OptionGroupsList[0]",
        not_found="OptionGroupNotFoundFault",
    ),
    "aws_db_parameter_group": _listed("rds", "DBParameterGroup"),
    "aws_db_subnet_group": _DB_SUBNET_GROUP,
    "aws_docdb_cluster": _DB_CLUSTER,
    "aws_docdb_cluster_instance": _DB_INSTANCE,
    "aws_docdb_cluster_parameter_group": _DB_CLUSTER_PARAMETERS,
    "aws_docdb_subnet_group": _DB_SUBNET_GROUP,
    "aws_dynamodb_resource_policy": kind(
        *within(parent(_TABLE, id="{resource_arn|table}"), _TABLE_POLICY).lookups,
        _TABLE_POLICY,  # A stream's. It outlives its table by a day.
        arn="resource_arn",
        import_id="{resource_arn}",
        lag=15,  # AWS deletes it asynchronously, and the provider doesn't wait.
    ),
    "aws_dynamodb_table": _TABLE,
    "aws_efs_file_system": _efs("FileSystem"),
    "aws_efs_mount_target": kind(_efs("MountTarget"), arn="file_system_arn"),
    "aws_elasticache_parameter_group": _listed("elasticache", "CacheParameterGroup"),
    "aws_elasticache_replication_group": get(
        "elasticache:DescribeReplicationGroups",
        "ReplicationGroupId",
        "ReplicationGroups[0]",
        not_found="ReplicationGroupNotFoundFault",
        dead={"Status": DELETED},
        created="ReplicationGroupCreateTime",
    ),
    "aws_elasticache_serverless_cache": _listed(
        "elasticache", "ServerlessCache", dead={"Status": DELETED}, created="CreateTime"
    ),
    "aws_elasticache_subnet_group": kind(
        _listed("elasticache", "CacheSubnetGroup"),
        kept_if={"id": "default"},
    ),
    "aws_glue_catalog_database": _GLUE_DATABASE,
    # A table's parameters can hold a connection's password.
    "aws_glue_catalog_table": parent(_GLUE_DATABASE, name="{database_name}"),
    "aws_kinesis_stream": kind(
        get(
            "kinesis:DescribeStreamSummary",
            {"StreamName": "{name}"},
            "StreamDescriptionSummary",
            not_found=NOT_FOUND,
            dead={"StreamStatus": DELETED},
            created="StreamCreationTimestamp",
        ),
        import_id="{name}",
    ),
    "aws_lakeformation_permissions": kind(
        # Only a data lake's administrator is shown them all, so a listing would prove nothing.
        *(
            parent(_GLUE_DATABASE, catalog_id=f"{{{block}.0.catalog_id}}", name=f"{{{block}.0.{name}}}")
            for block, name in [
                ("database", "name"),
                ("table", "database_name"),
                ("table_with_columns", "database_name"),
            ]
        ),
        import_id=(),
    ),
    "aws_opensearch_authorize_vpc_endpoint_access": within(
        parent(_DOMAIN),
        find(
            "opensearch:ListVpcEndpointAccess",
            {"Principal": "{account}"},
            {"DomainName": "{domain_name}"},
            items="AuthorizedPrincipalList",
            not_found=NOT_FOUND,
            next_page="NextToken",
        ),
        import_id=(),
    ),
    "aws_opensearch_domain": kind(_DOMAIN, import_id="{domain_name}"),
    "aws_opensearch_outbound_connection": find(
        "opensearch:DescribeOutboundConnections",
        "ConnectionId",
        items="Connections",
        dead={"ConnectionStatus.StatusCode": DELETED},
        next_page="NextToken",
    ),
    "aws_rds_cluster": _DB_CLUSTER,
    "aws_rds_cluster_instance": _DB_INSTANCE,
    "aws_rds_cluster_parameter_group": _DB_CLUSTER_PARAMETERS,
    "aws_redshift_subnet_group": _listed("redshift", "ClusterSubnetGroup"),
    "aws_redshiftdata_statement": kept(),
    "aws_redshiftserverless_endpoint_access": _serverless(
        "GetEndpointAccess", "endpoint", {"endpointArn": "{arn}"}, status="endpointStatus"
    ),
    "aws_redshiftserverless_namespace": _serverless(
        "GetNamespace", "namespace", {"namespaceId": "{namespace_id}"}
    ),
    "aws_redshiftserverless_workgroup": _serverless(
        "GetWorkgroup", "workgroup", {"workgroupId": "{workgroup_id}"}
    ),
}

import json

from tests.probes.recipes.book import child, delete_everything, fresh, recipe
from tests.probes.recipes.network import new_subnets
from tests.probes.states import ACCOUNT

LOGIN = {"MasterUsername": "u", "MasterUserPassword": "password123"}


@recipe("aws_athena_workgroup")
def workgroup(aws):
    aws("athena").create_work_group(Name=(name := fresh()))
    yield {"id": name}
    aws("athena").delete_work_group(WorkGroup=name)


@recipe("aws_db_instance", "aws_docdb_cluster_instance", "aws_rds_cluster_instance")
def db_instance(aws):
    made = aws("rds").create_db_instance(
        DBInstanceIdentifier=(name := fresh()), Engine="postgres", DBInstanceClass="db.t3.micro", **LOGIN
    )
    yield {"id": name} | dict.fromkeys(
        ["resource_id", "dbi_resource_id"], made["DBInstance"]["DbiResourceId"]
    )
    aws("rds").delete_db_instance(DBInstanceIdentifier=name, SkipFinalSnapshot=True)


@recipe("aws_rds_cluster", "aws_docdb_cluster")
def db_cluster(aws):
    made = aws("rds").create_db_cluster(DBClusterIdentifier=(name := fresh()), Engine="aurora-mysql", **LOGIN)
    yield {"id": name, "cluster_resource_id": made["DBCluster"]["DbClusterResourceId"]}
    aws("rds").delete_db_cluster(DBClusterIdentifier=name, SkipFinalSnapshot=True)


@recipe("aws_db_subnet_group", "aws_docdb_subnet_group")
def db_subnets(aws):
    named = {"DBSubnetGroupName": (name := fresh())}
    aws("rds").create_db_subnet_group(**named, DBSubnetGroupDescription="d", SubnetIds=new_subnets(aws))
    yield {"id": name}
    aws("rds").delete_db_subnet_group(**named)


@recipe("aws_db_parameter_group")
def db_parameters(aws):
    named = {"DBParameterGroupName": (name := fresh())}
    aws("rds").create_db_parameter_group(**named, DBParameterGroupFamily="postgres16", Description="d")
    yield {"id": name}
    aws("rds").delete_db_parameter_group(**named)


@recipe("aws_rds_cluster_parameter_group", "aws_docdb_cluster_parameter_group")
def cluster_parameters(aws):
    named = {"DBClusterParameterGroupName": (name := fresh())}
    aws("rds").create_db_cluster_parameter_group(**named, DBParameterGroupFamily="docdb5.0", Description="d")
    yield {"id": name}
    aws("rds").delete_db_cluster_parameter_group(**named)


@recipe("aws_dynamodb_table")
def table(aws):
    aws("dynamodb").create_table(
        TableName=(name := fresh()),
        KeySchema=[{"AttributeName": "k", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "k", "AttributeType": "S"}],
        BillingMode="PAY_PER_REQUEST",
    )
    yield {"id": name}
    aws("dynamodb").delete_table(TableName=name)


@recipe("aws_dynamodb_resource_policy")
def table_policy(aws):
    arn = f"arn:aws:dynamodb:us-east-1:{ACCOUNT}:table/{next(table(aws))['id']}"
    statement = {"Effect": "Deny", "Principal": "*", "Action": "dynamodb:Scan", "Resource": arn}
    made = aws("dynamodb").put_resource_policy(ResourceArn=arn, Policy=json.dumps({"Statement": [statement]}))
    yield {"id": arn, "resource_arn": arn, "revision_id": made["RevisionId"]}
    aws("dynamodb").delete_resource_policy(ResourceArn=arn)


@recipe("aws_efs_file_system")
def file_system(aws):
    yield {"id": (made := aws("efs").create_file_system(CreationToken=fresh())["FileSystemId"])}
    aws("efs").delete_file_system(FileSystemId=made)


@recipe("aws_efs_mount_target")
def mount_target(aws):
    made = aws("efs").create_mount_target(
        FileSystemId=next(file_system(aws))["id"], SubnetId=new_subnets(aws)[0]
    )
    yield {"id": made["MountTargetId"]}
    aws("efs").delete_mount_target(MountTargetId=made["MountTargetId"])


@recipe("aws_elasticache_replication_group")
def replication_group(aws):
    named = {"ReplicationGroupId": (name := fresh())}
    aws("elasticache").create_replication_group(**named, ReplicationGroupDescription="d")
    yield {"id": name}
    aws("elasticache").delete_replication_group(**named)


@recipe("aws_elasticache_subnet_group")
def cache_subnets(aws):
    named = {"CacheSubnetGroupName": (name := fresh())}
    aws("elasticache").create_cache_subnet_group(
        **named, CacheSubnetGroupDescription="d", SubnetIds=new_subnets(aws)
    )
    yield {"id": name}
    delete_everything(aws)


@recipe("aws_glue_catalog_database")
def glue_database(aws):
    aws("glue").create_database(DatabaseInput={"Name": (name := fresh())})
    yield {"id": f"{ACCOUNT}:{name}", "catalog_id": ACCOUNT, "name": name}
    aws("glue").delete_database(Name=name)


child(glue_database, "aws_glue_catalog_table", catalog_id="{catalog_id}", database_name="{name}")


@recipe("aws_lakeformation_permissions")
def lake_permissions(aws):
    for database in glue_database(aws):
        yield {
            "id": "1",
            "database": [],
            "table": [{"catalog_id": ACCOUNT, "database_name": database["name"]}],
        }


@recipe("aws_kinesis_stream")
def stream(aws):
    aws("kinesis").create_stream(StreamName=(name := fresh()), ShardCount=1)
    yield {"id": f"arn:aws:kinesis:us-east-1:{ACCOUNT}:stream/{name}", "name": name}
    aws("kinesis").delete_stream(StreamName=name)


@recipe("aws_opensearch_domain")
def search_domain(aws):
    made = aws("opensearch").create_domain(DomainName=(name := fresh()))
    yield {"id": made["DomainStatus"]["ARN"], "domain_name": name}
    aws("opensearch").delete_domain(DomainName=name)


@recipe("aws_athena_named_query")
def named_query(aws):
    group = next(workgroup(aws))["id"]
    made = aws("athena").create_named_query(Name="q", Database="d", QueryString="select 1", WorkGroup=group)
    yield {"id": made["NamedQueryId"], "workgroup": group}
    delete_everything(aws)


@recipe("aws_db_option_group")
def option_group(aws):
    named = {"OptionGroupName": (name := fresh())}
    aws("rds").create_option_group(
        **named, EngineName="mysql", MajorEngineVersion="8.0", OptionGroupDescription="d"
    )
    yield {"id": name}
    aws("rds").delete_option_group(**named)


@recipe("aws_redshift_subnet_group")
def warehouse_subnets(aws):
    named = {"ClusterSubnetGroupName": (name := fresh())}
    aws("redshift").create_cluster_subnet_group(**named, Description="d", SubnetIds=new_subnets(aws))
    yield {"id": name}
    aws("redshift").delete_cluster_subnet_group(**named)

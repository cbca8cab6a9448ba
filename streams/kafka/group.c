/* Consumer groups, used only for who holds which partition: their topics stay empty. */
#include "streams/kafka/driver.h"

struct SeamGroup {
    SeamKafka *client;
    char *name;
    size_t prefix_length;
    SeamAssignFunc assign;
    void *context;
};

/* Cooperative, so that a process that comes or goes disturbs only the work that moves. */
static void on_rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t event, rd_kafka_topic_partition_list_t *partitions,
                         void *opaque) {
    const SeamGroup *group = ((const SeamKafka *)opaque)->owner;
    bool held = event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    for (int i = 0; i < partitions->cnt; i++) {
        group->assign(group->context, partitions->elems[i].topic + group->prefix_length, partitions->elems[i].partition,
                      held);
        partitions->elems[i].offset = RD_KAFKA_OFFSET_END;
    }
    rd_kafka_error_destroy(held ? rd_kafka_incremental_assign(handle, partitions)
                                : rd_kafka_incremental_unassign(handle, partitions));
}

SeamGroup *seam_kafka_group_join(SeamBroker *broker, const char *name, char **topics, SeamAssignFunc assign,
                                 void *context, GError **error) {
    const SeamKafkaBroker *kafka = (SeamKafkaBroker *)broker;
    g_autofree char *id = seam_kafka_broker_name(broker, name);
    const SeamKafkaSetting settings[] = {
        {"group.id", id, true},
        {"partition.assignment.strategy", "cooperative-sticky", true},
        {"enable.auto.commit", "false", true},
        {"session.timeout.ms", "10000"},
        {"heartbeat.interval.ms", "500"},
        {NULL},
    };
    rd_kafka_conf_t *conf = seam_kafka_configure(&kafka->cluster, settings, error);
    if (conf)
        rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
    SeamKafka *client = seam_kafka_connect(&kafka->cluster, RD_KAFKA_CONSUMER, conf, error);
    if (!client)
        return NULL;
    SeamGroup *group = client->owner = g_new(SeamGroup, 1);
    *group = (SeamGroup){client, g_steal_pointer(&id), strlen(kafka->prefix), assign, context};
    g_autoptr(rd_kafka_topic_partition_list_t) wanted = rd_kafka_topic_partition_list_new(1);
    for (; *topics; topics++) {
        g_autofree char *topic = seam_kafka_broker_name(broker, *topics);
        rd_kafka_topic_partition_list_add(wanted, topic, RD_KAFKA_PARTITION_UA);
    }
    rd_kafka_poll_set_consumer(client->handle);
    rd_kafka_resp_err_t code = rd_kafka_subscribe(client->handle, wanted);
    if (!code)
        return group;
    seam_kafka_fail(client, code, error, "could not join the group \"%s\"", group->name);
    seam_kafka_group_leave(group);
    return NULL;
}

bool seam_kafka_group_poll(SeamGroup *group, GError **error) {
    g_autoptr(rd_kafka_message_t) message = rd_kafka_consumer_poll(group->client->handle, SEAM_KAFKA_POLL_MS);
    return !message || !message->err ||
           seam_kafka_fail(group->client, message->err, error, "could not stay in the group \"%s\"", group->name);
}

void seam_kafka_group_leave(SeamGroup *group) {
    rd_kafka_consumer_close(group->client->handle);
    seam_kafka_close(group->client);
    g_free(group->name);
    g_free(group);
}

static bool has_holder(const rd_kafka_ConsumerGroupDescription_t *group, const char *topic) {
    for (size_t i = 0; i < rd_kafka_ConsumerGroupDescription_member_count(group); i++) {
        const rd_kafka_topic_partition_list_t *held = rd_kafka_MemberAssignment_partitions(
            rd_kafka_MemberDescription_assignment(rd_kafka_ConsumerGroupDescription_member(group, i)));
        /* While the group rebalances, the broker does not say who holds what. */
        if (rd_kafka_ConsumerGroupDescription_state(group) != RD_KAFKA_CONSUMER_GROUP_STATE_STABLE)
            return true;
        for (int j = 0; held && j < held->cnt; j++)
            if (g_str_equal(held->elems[j].topic, topic))
                return true;
    }
    return false;
}

static rd_kafka_resp_err_t describe(SeamKafka *client, const char *id, const char *topic, bool *held) {
    g_autoptr(rd_kafka_queue_t) queue = rd_kafka_queue_new(client->handle);
    rd_kafka_DescribeConsumerGroups(client->handle, &id, 1, NULL, queue);
    g_autoptr(rd_kafka_event_t) answer = rd_kafka_queue_poll(queue, SEAM_KAFKA_ANSWER_MS);
    rd_kafka_resp_err_t code = answer ? rd_kafka_event_error(answer) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    size_t count = 0;
    const rd_kafka_ConsumerGroupDescription_t **groups =
        code ? NULL
             : rd_kafka_DescribeConsumerGroups_result_groups(rd_kafka_event_DescribeConsumerGroups_result(answer),
                                                             &count);
    if (count > 0)
        code = rd_kafka_error_code(rd_kafka_ConsumerGroupDescription_error(groups[0]));
    *held = !code && count > 0 && has_holder(groups[0], topic);
    return code;
}

bool seam_kafka_group_holds(SeamBroker *broker, const char *name, const char *topic, bool *held, GError **error) {
    g_autofree char *id = seam_kafka_broker_name(broker, name);
    g_autofree char *full_topic = seam_kafka_broker_name(broker, topic);
    SeamKafka *client = seam_kafka_broker_borrow(broker, SEAM_KAFKA_ADMIN, error);
    if (!client)
        return false;
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_NO_ERROR;
    int64_t since = g_get_monotonic_time();
    do
        code = describe(client, id, full_topic, held);
    while (code && seam_kafka_broker_try_again(client, since));
    return seam_kafka_broker_return(broker, SEAM_KAFKA_ADMIN, client,
                                    !code ||
                                        seam_kafka_fail(client, code, error, "could not look at the group \"%s\"", id));
}

// Text for the enumerations and structs of the control API and of rdma-core.

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <ostream>

#include "tests/support/simnic/simnic.h"

#define SIMNIC_NAME(enumerator) \
  case enumerator:              \
    return #enumerator

namespace darpc::simnic {
namespace {

std::string_view Name(Rule rule) {
  switch (rule) {
    using enum Rule;
    SIMNIC_NAME(kBadArgument);
    SIMNIC_NAME(kCallOrder);
    SIMNIC_NAME(kUseAfterDestroy);
    SIMNIC_NAME(kDestroyOrder);
    SIMNIC_NAME(kLeak);
    SIMNIC_NAME(kUnackedEvent);
    SIMNIC_NAME(kExcessAck);
    SIMNIC_NAME(kRawEventRead);
    SIMNIC_NAME(kWrongDevice);
    SIMNIC_NAME(kDeviceLimit);
    SIMNIC_NAME(kPrivateDataTooLong);
    SIMNIC_NAME(kReadDepth);
    SIMNIC_NAME(kSendBeforeConnected);
    SIMNIC_NAME(kPassiveSideSendsFirst);
    SIMNIC_NAME(kUnsupportedOpcode);
    SIMNIC_NAME(kTooManySges);
    SIMNIC_NAME(kEmptySge);
    SIMNIC_NAME(kInlineMisuse);
    SIMNIC_NAME(kMessageTooLong);
    SIMNIC_NAME(kSendQueueOverrun);
    SIMNIC_NAME(kNoSignalledSend);
    SIMNIC_NAME(kReceiveQueueOverrun);
    SIMNIC_NAME(kNoReceivePosted);
    SIMNIC_NAME(kReceiveTooSmall);
    SIMNIC_NAME(kCqTooSmall);
    SIMNIC_NAME(kCqOverrun);
    SIMNIC_NAME(kBufferChanged);
    SIMNIC_NAME(kLocalKey);
    SIMNIC_NAME(kLocalAccess);
    SIMNIC_NAME(kRemoteAccess);
    SIMNIC_NAME(kWindowMisuse);
    SIMNIC_NAME(kUnmappedWhileRegistered);
  }
  return "unknown";
}

}  // namespace

std::string_view Name(Profile profile) {
  switch (profile) {
    case Profile::kMlx5:
      return "Mlx5";
    case Profile::kIwarp:
      return "Iwarp";
    case Profile::kMinimal:
      return "Minimal";
    case Profile::kBroadcom:
      return "Broadcom";
    case Profile::kIntelRoce:
      return "IntelRoce";
  }
  return "unknown";
}

std::ostream& operator<<(std::ostream& out, Profile profile) { return out << Name(profile); }

std::ostream& operator<<(std::ostream& out, Rule rule) { return out << Name(rule); }

std::ostream& operator<<(std::ostream& out, const Violation& violation) {
  return out << violation.rule << ": " << violation.message;
}

std::ostream& operator<<(std::ostream& out, const Resources& resources) {
  return out << "{ids: " << resources.ids << ", event channels: " << resources.event_channels
             << ", PDs: " << resources.pds << ", MRs: " << resources.mrs
             << ", registered bytes: " << resources.registered_bytes << ", CQs: " << resources.cqs
             << ", completion channels: " << resources.completion_channels
             << ", QPs: " << resources.qps << "}";
}

}  // namespace darpc::simnic

const char* rdma_event_str(rdma_cm_event_type event) {
  switch (event) {
    SIMNIC_NAME(RDMA_CM_EVENT_ADDR_RESOLVED);
    SIMNIC_NAME(RDMA_CM_EVENT_ADDR_ERROR);
    SIMNIC_NAME(RDMA_CM_EVENT_ROUTE_RESOLVED);
    SIMNIC_NAME(RDMA_CM_EVENT_ROUTE_ERROR);
    SIMNIC_NAME(RDMA_CM_EVENT_CONNECT_REQUEST);
    SIMNIC_NAME(RDMA_CM_EVENT_CONNECT_RESPONSE);
    SIMNIC_NAME(RDMA_CM_EVENT_CONNECT_ERROR);
    SIMNIC_NAME(RDMA_CM_EVENT_UNREACHABLE);
    SIMNIC_NAME(RDMA_CM_EVENT_REJECTED);
    SIMNIC_NAME(RDMA_CM_EVENT_ESTABLISHED);
    SIMNIC_NAME(RDMA_CM_EVENT_DISCONNECTED);
    SIMNIC_NAME(RDMA_CM_EVENT_DEVICE_REMOVAL);
    SIMNIC_NAME(RDMA_CM_EVENT_MULTICAST_JOIN);
    SIMNIC_NAME(RDMA_CM_EVENT_MULTICAST_ERROR);
    SIMNIC_NAME(RDMA_CM_EVENT_ADDR_CHANGE);
    SIMNIC_NAME(RDMA_CM_EVENT_TIMEWAIT_EXIT);
    default:
      return "unknown";
  }
}

const char* ibv_wc_status_str(ibv_wc_status status) {
  switch (status) {
    SIMNIC_NAME(IBV_WC_SUCCESS);
    SIMNIC_NAME(IBV_WC_LOC_LEN_ERR);
    SIMNIC_NAME(IBV_WC_LOC_QP_OP_ERR);
    SIMNIC_NAME(IBV_WC_LOC_PROT_ERR);
    SIMNIC_NAME(IBV_WC_WR_FLUSH_ERR);
    SIMNIC_NAME(IBV_WC_BAD_RESP_ERR);
    SIMNIC_NAME(IBV_WC_LOC_ACCESS_ERR);
    SIMNIC_NAME(IBV_WC_REM_INV_REQ_ERR);
    SIMNIC_NAME(IBV_WC_REM_ACCESS_ERR);
    SIMNIC_NAME(IBV_WC_REM_OP_ERR);
    SIMNIC_NAME(IBV_WC_RETRY_EXC_ERR);
    SIMNIC_NAME(IBV_WC_RNR_RETRY_EXC_ERR);
    SIMNIC_NAME(IBV_WC_REM_ABORT_ERR);
    SIMNIC_NAME(IBV_WC_FATAL_ERR);
    SIMNIC_NAME(IBV_WC_RESP_TIMEOUT_ERR);
    SIMNIC_NAME(IBV_WC_GENERAL_ERR);
    default:
      return "unknown";
  }
}

const char* ibv_event_type_str(ibv_event_type event) {
  switch (event) {
    SIMNIC_NAME(IBV_EVENT_CQ_ERR);
    SIMNIC_NAME(IBV_EVENT_QP_FATAL);
    SIMNIC_NAME(IBV_EVENT_QP_REQ_ERR);
    SIMNIC_NAME(IBV_EVENT_QP_ACCESS_ERR);
    SIMNIC_NAME(IBV_EVENT_COMM_EST);
    SIMNIC_NAME(IBV_EVENT_SQ_DRAINED);
    SIMNIC_NAME(IBV_EVENT_PATH_MIG_ERR);
    SIMNIC_NAME(IBV_EVENT_DEVICE_FATAL);
    SIMNIC_NAME(IBV_EVENT_PORT_ACTIVE);
    SIMNIC_NAME(IBV_EVENT_PORT_ERR);
    SIMNIC_NAME(IBV_EVENT_QP_LAST_WQE_REACHED);
    default:
      return "unknown";
  }
}

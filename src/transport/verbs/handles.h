// Owners of verbs objects. They ignore a failure to destroy an object, as after the removal of its
// device, since nothing could be done about it.
#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <memory>

namespace darpc::internal::verbs {

template <auto kDestroy>
struct Destroyer {
  template <typename T>
  void operator()(T* object) const {
    kDestroy(object);
  }
};

// ibv_dealloc_mw is static, and so cannot be a part of a type.
inline int DeallocWindow(ibv_mw* window) { return ibv_dealloc_mw(window); }

using PdHandle = std::unique_ptr<ibv_pd, Destroyer<ibv_dealloc_pd>>;
using MrHandle = std::unique_ptr<ibv_mr, Destroyer<ibv_dereg_mr>>;
using MwHandle = std::unique_ptr<ibv_mw, Destroyer<DeallocWindow>>;
using CqHandle = std::unique_ptr<ibv_cq, Destroyer<ibv_destroy_cq>>;
using CompChannelHandle = std::unique_ptr<ibv_comp_channel, Destroyer<ibv_destroy_comp_channel>>;
using EventChannelHandle =
    std::unique_ptr<rdma_event_channel, Destroyer<rdma_destroy_event_channel>>;
using IdHandle = std::unique_ptr<rdma_cm_id, Destroyer<rdma_destroy_id>>;

}  // namespace darpc::internal::verbs

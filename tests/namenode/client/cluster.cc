#include "tests/namenode/client/cluster.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace namenode::test {

std::string RandomBytes(size_t size, uint64_t seed) {
  std::string bytes(size + sizeof seed, '\0');
  char* const start = bytes.data();
  for (size_t at = 0; at < size; at += sizeof seed) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    std::memcpy(start + at, &seed, sizeof seed);
  }
  bytes.resize(size);
  return bytes;
}

absl::StatusOr<std::string> TextOf(darpc::Future<darpc::Buffer> read) {
  const absl::StatusOr<darpc::Buffer> bytes = read.Get();
  if (!bytes.ok()) return bytes.status();
  return std::string(bytes->text());
}

absl::StatusOr<std::string> ReadRest(FileReader& reader) {
  for (std::string all;;) {
    const absl::StatusOr<darpc::Buffer> piece = reader.Next().Get();
    if (!piece.ok()) return piece.status();
    if (piece->empty()) return all;
    all += piece->text();
  }
}

testing::AssertionResult HasBytes(const absl::StatusOr<std::string>& read,
                                  std::string_view expected) {
  if (!read.ok()) return testing::AssertionFailure() << read.status();
  if (*read == expected) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << read->size() << " bytes differ from the " << expected.size() << " expected, from byte "
         << std::ranges::mismatch(*read, expected).in2 - expected.begin();
}

darpc::ServerInterceptor CallSpy::interceptor() {
  return [this](darpc::ServerCall& call) {
    const std::string method(call.method().substr(call.method().find('/') + 1));
    std::unique_lock lock(mutex_);
    ++calls_[method];
    const Action action = actions_[method];
    lock.unlock();
    return action ? action() : absl::OkStatus();
  };
}

int CallSpy::calls(const std::string& method) {
  const std::lock_guard lock(mutex_);
  return calls_[method];
}

int CallSpy::all_calls() {
  const std::lock_guard lock(mutex_);
  int sum = 0;
  for (const auto& [method, count] : calls_) sum += count;
  return sum;
}

void CallSpy::Before(const std::string& method, Action action) {
  const std::lock_guard lock(mutex_);
  actions_[method] = std::move(action);
}

void CallSpy::Fail(const std::string& method, const absl::Status& status) {
  Before(method, [status] { return status; });
}

CoreBlocker::CoreBlocker(const darpc::Server& server) {
  const auto begun = std::make_shared<Signal>();
  server.cores()[0].Post([begun, over = over_] {
    begun->Raise();
    EXPECT_TRUE(over->Await());
  });
  EXPECT_TRUE(begun->Await());
}

ClusterTest::ClusterTest() {
  GetParam().set_up();
  StartNameNode();
}

ClusterTest::~ClusterTest() {
  client_.reset();
  for (const auto& datanode : datanodes_) Stop(*datanode);
  StopNameNode();
  GetParam().tear_down();
}

void ClusterTest::StartNameNode(bool durable, std::chrono::milliseconds lease_term) {
  StopNameNode();
  NameNodeOptions options;
  if (durable) options.data_dir = directory_.path() / "namenode";
  options.lease_term = lease_term;
  options.repair_after = repair_after_;
  options.clock = [this] {
    return std::chrono::steady_clock::time_point(std::chrono::milliseconds(now_ms_));
  };
  namenode_ = Must(NameNode::Open(options));
  server_ = Must(darpc::Server::Start(
      GetParam().AddressOf(port_), namenode_->services(),
      {.hooks = namenode_->hooks(), .interceptors = {namenode_spy_.interceptor()}}));
}

void ClusterTest::StopNameNode() {
  if (server_) server_->Shutdown(absl::ZeroDuration());
  server_.reset();
  namenode_.reset();
}

TestDatanode& ClusterTest::AddDatanode(StorageClass storage_class, uint64_t capacity,
                                       DataNodeOptions options) {
  TestDatanode& datanode = *datanodes_.emplace_back(std::make_unique<TestDatanode>());
  datanode.options = std::move(options);
  datanode.options.namenode = namenode_address();
  datanode.options.capacity = capacity;
  if (storage_class == STORAGE_CLASS_DISK) {
    datanode.options.data_dir = directory_.path() / std::to_string(datanodes_.size());
  }
  Start(datanode, darpc::test::ReservedPort());
  return datanode;
}

void ClusterTest::Start(TestDatanode& datanode, uint16_t port) {
  datanode.node = Must(DataNode::Open(datanode.options));
  darpc::ServerOptions options = {.hooks = datanode.node->hooks(),
                                  .interceptors = {datanode.spy.interceptor()}};
  options.link.bulk_slot_size = kBulkSlotSize;
  darpc::Server& server = datanode.server.emplace(Must(darpc::Server::Start(
      GetParam().AddressOf(port), datanode.node->services(), std::move(options))));
  datanode.port = server.port();
  datanode.node->Start(server);
  ASSERT_TRUE(datanode.node->AwaitInService(kWaitLimit));
}

void ClusterTest::Stop(TestDatanode& datanode) {
  if (!datanode.server) return;
  datanode.node->Stop();
  datanode.server->Shutdown(absl::ZeroDuration());
  datanode.server.reset();
  datanode.node.reset();
}

void ClusterTest::AwaitLiveDatanodes(int count) {
  ASSERT_TRUE(Eventually([&] {
    const absl::StatusOr<Usage> usage = client().GetUsage().Get();
    return usage.ok() && std::ranges::count_if(usage->datanodes(), &Datanode::live) == count;
  }));
}

void ClusterTest::DiscardOldNamespace() {
  absl::StatusOr<Usage> now;
  ASSERT_TRUE(Eventually([&] {
    now = client().GetUsage().Get();
    return now.ok() && now->datanodes_size() == 1 && now->datanodes(0).has_discardable();
  }));
  ASSERT_THAT(client().Discard(*now, now->datanodes(0)).Get(), Succeeds());
  AwaitLiveDatanodes(1);
}

Client ClusterTest::Connect(absl::Duration timeout) const {
  return Must(Client::Connect(namenode_address(), {.timeout = timeout}));
}

const Client& ClusterTest::client() { return client_ ? *client_ : client_.emplace(Connect()); }

uint64_t ClusterTest::BytesUsed() {
  const Usage now = usage();
  uint64_t used = 0;
  for (const Datanode& datanode : now.datanodes()) used += datanode.used();
  return used;
}

FileWriter ClusterTest::Writer(std::string_view path, WriteOptions options) {
  return Must(client().OpenWriter(path, options).Get());
}

FileReader ClusterTest::Reader(std::string_view path, ReadOptions options) {
  return Must(client().OpenReader(path, options).Get());
}

absl::Status ClusterTest::Put(std::string_view path, std::string_view bytes, WriteOptions options) {
  absl::StatusOr<FileWriter> writer = client().OpenWriter(path, options).Get();
  if (!writer.ok()) return writer.status();
  const absl::Status written = writer->Write(bytes).Get();
  return written.ok() ? writer->Close().Get().status() : written;
}

absl::StatusOr<std::string> ClusterTest::Get(std::string_view path) {
  absl::StatusOr<FileReader> reader = client().OpenReader(path).Get();
  if (!reader.ok()) return reader.status();
  return ReadRest(*reader);
}

}  // namespace namenode::test

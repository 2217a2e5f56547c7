#include "tests/namenode/chaos/cluster.h"

#include <algorithm>
#include <fstream>
#include <iostream>

#include "services/namenode/common/messages.h"

namespace namenode::chaos {
namespace {

constexpr absl::Duration kProbeTimeout = absl::Milliseconds(300);

bool EventuallyTrue(absl::FunctionRef<bool()> condition) {
  return darpc::test::Eventually([&] {
    absl::SleepFor(absl::Milliseconds(50));
    return condition();
  });
}

}  // namespace

// A server that has ended by itself has crashed, or a sanitizer has stopped it.
void Machine::Kill() {
  const int status = process_->End(SIGKILL);
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) << log_ << " has the reason";
}

void Machine::SetCutOff(bool cut) {
  for (const std::unique_ptr<Proxy>& proxy : proxies_) proxy->SetCut(cut);
}

uint16_t Machine::AddProxy(uint16_t target) {
  return proxies_.emplace_back(std::make_unique<Proxy>(target))->port();
}

bool Leads(const Machine& namenode) {
  const absl::StatusOr<darpc::Channel> channel =
      darpc::Channel::Connect(namenode.address(), {.connect_timeout = kProbeTimeout});
  return channel.ok() &&
         NameNodeRpc::Stub(*channel).Ping({}, {.timeout = kProbeTimeout}).Get().ok();
}

Cluster::Cluster(bool fenced) {
  for (int number = 0; Machine & namenode : namenodes) {
    const std::string url =
        postgres.Url("chaos", namenode.AddProxy(postgres.port())) + "&connect_timeout=10";
    namenode.log_ = directory_.path() / absl::StrCat("namenode", ++number, ".log");
    namenode.command_ = {BuiltProgram("namenode-rpc"),
                         "--listen=" + namenode.address(),
                         "--store=" + url,
                         "--polling=blocking",
                         "--leader-timeout=2s",
                         "--repair-after=2s",
                         "--lease-term=2s"};
    if (!fenced) namenode.command_ = {BuiltProgram("unfenced-namenode"), namenode.address(), url};
    namenode.Start();
  }
  for (int number = 0; Machine & datanode : datanodes) {
    const auto through_proxy = [&datanode](const Machine& target) {
      return absl::StrCat("tcp://127.0.0.1:", datanode.AddProxy(target.port_));
    };
    const std::string name = absl::StrCat("datanode", ++number);
    datanode.log_ = directory_.path() / (name + ".log");
    datanode.data_dir_ = directory_.path() / name;
    datanode.command_ = {
        BuiltProgram("datanode-rpc"),
        "--listen=" + datanode.address(),
        "--advertise=" + through_proxy(datanode),
        "--namenode=" + through_proxy(namenodes[0]) + "," + through_proxy(namenodes[1]),
        "--host=" + name,
        "--data-dir=" + datanode.data_dir_.native(),
        "--capacity=1GiB",
        "--polling=blocking"};
    datanode.Start();
  }
  AwaitRepaired();
}

Cluster::~Cluster() {
  for (Machine& datanode : datanodes) datanode.Kill();
  for (Machine& namenode : namenodes) namenode.Kill();
  if (!testing::Test::HasFailure()) return;
  for (const auto& entry : std::filesystem::directory_iterator(directory_.path())) {
    if (entry.path().extension() != ".log") continue;
    std::ifstream log(entry.path());
    for (std::string line; std::getline(log, line);) {
      if (line.find(" connection ") == std::string::npos)
        std::cerr << entry.path().stem().native() << ": " << line << "\n";
    }
  }
}

Machine& Cluster::AwaitLeader() {
  std::array<bool, 2> leads = {};
  EXPECT_TRUE(EventuallyTrue([&] {
    leads = {Leads(namenodes[0]), Leads(namenodes[1])};
    return leads[0] != leads[1];
  }));
  return namenodes[leads[0] ? 0 : 1];
}

void Cluster::AwaitRepaired() {
  absl::StatusOr<Usage> usage;
  EXPECT_TRUE(EventuallyTrue([&] {
    const absl::StatusOr<Client> client = Client::Connect(addresses());
    usage = client.ok() ? client->GetUsage().Get() : client.status();
    if (!usage.ok() ||
        std::ranges::count_if(usage->datanodes(), &Datanode::live) < std::ssize(datanodes)) {
      return false;
    }
    for (const Datanode& datanode : usage->datanodes()) {
      if (datanode.live()) continue;
      ForgetRequest request;
      request.set_datanode_id(datanode.id());
      NameNodeRpc::Stub(client->channel())
          .Forget(request, client->call_options())
          .Get()
          .IgnoreError();
      return false;
    }
    return !usage->block_health().is_counting() && DescribeProblems(usage->block_health()).empty();
  })) << (usage.ok() ? usage->DebugString() : usage.status().ToString());
}

int Cluster::RunFs(const std::vector<std::string>& arguments) const {
  std::vector<std::string> command = {BuiltProgram("darpc-fs"), "--namenode", addresses(),
                                      "--timeout=60s"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return ChildProcess(command, directory_.path() / "darpc-fs.log").End(/*signal=*/0);
}

}  // namespace namenode::chaos

"""Made-up secrets of many kinds."""

TOKEN = "hf_kQ3vZ8xW1pLm9TbR7yNc2JdF"
SECRETS = {
    "HF_TOKEN": TOKEN,
    "OPENAI_APIKEY": "letmein",
    "DB_PASS": "hunter2",
    "MYSQL_PWD": "123456",
    "GITHUB_PAT": "opensesame",
    "PGPASS": "swordfish",
    "NVIDIA_API_KEY": "nvapi",
    "MY_ALERTS": "https://chat.example.org/services/T000/B000/abcdef",
    "MY_STORE": "Server=db;User Id=sa;Password=correct",
    "MY_DB": "postgresql://lab:horse@db/runs",
    "MY_GO_DB": "lab:battery@tcp(db)/runs",
    "MY_FEED": "ftp://feed.example.org?api_key=staple",
    "MY_HEADER": "Bearer abcdefghij",
    "MY_THING": "sk-7Hq2Lx9Vb4Nz6Rt1",
    "TF_MY_THING": "sk-7Hq2Lx9Vb4Nz6Rt1",
}
